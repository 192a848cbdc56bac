"""Pairs that a search would bring up, and that a file does not label."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from more_itertools import chunked

from bimpm_allennlp.data.hold_out import connected, plain_text
from bimpm_runtime.pairs import Pair

Vectors = Mapping[str, np.ndarray]  # each text's, at unit length
_NEIGHBOURS = 30
# Only a text this much less alike than the known match is trusted not to be another match.
_MARGIN = 0.8


class Miner:
    """Looks among the hypotheses of some `pairs` and, `both_ways`, among their premises too."""

    def __init__(self, pairs: Sequence[Pair[str]], vectors: Vectors, both_ways: bool) -> None:
        self._pairs, self._vectors = pairs, vectors
        texts = {x.hypothesis for x in pairs} | {x.premise for x in pairs if both_ways}
        self._texts = sorted(texts - {""})
        self._matrix = np.array([vectors[text] for text in self._texts])

    def unlabelled(
        self, known: set[frozenset], count: int, only: Sequence[Pair[str]] = ()
    ) -> Iterator[Pair[str]]:
        """Each premise, or `only` those of some pairs, with its `count` nearest texts."""
        by_premise = {pair.premise: pair for pair in only or self._pairs}
        for pair, nearest in self._neighbours(list(by_premise.values())):
            new = (text for text, _ in nearest if _claim(known, pair.premise, text))
            for text in islice(new, count):
                yield Pair(pair.premise, text, None, None, pair.group, pair.line)

    def negatives(
        self, known: set[frozenset], is_match: Callable[[Pair], bool], family_of: Mapping[str, int]
    ) -> Iterator[Pair[str]]:
        """For each match, the nearest text that is clearly further, and that no matches lead to."""
        for pair, nearest in self._neighbours(list(filter(is_match, self._pairs))):
            limit = _MARGIN * self._vectors[pair.premise] @ self._vectors[pair.hypothesis]
            family = family_of[plain_text(pair.premise)]
            for text, cosine in nearest:
                is_unrelated = cosine < limit and family_of.get(plain_text(text)) != family
                if is_unrelated and _claim(known, pair.premise, text):
                    yield Pair(pair.premise, text, None, None, pair.group, pair.line)
                    break

    def _neighbours(self, pairs: list[Pair[str]]) -> Iterator[tuple[Pair[str], Iterator]]:
        """In a random order, so that the first few are a fair sample."""
        random.Random(0).shuffle(pairs)
        count = min(_NEIGHBOURS, len(self._texts))
        for some in chunked(pairs if count else [], 256):
            cosines = np.array([self._vectors[pair.premise] for pair in some]) @ self._matrix.T
            for pair, row in zip(some, cosines, strict=True):
                best = np.argpartition(-row, count - 1)[:count]
                best = best[np.argsort(-row[best], kind="stable")]
                yield pair, zip([self._texts[n] for n in best], row[best], strict=True)


def key_of(first: str, second: str) -> frozenset:
    """The same for a pair in any order, case and spacing."""
    return frozenset(map(plain_text, (first, second)))


def families(matches: Sequence[Pair[str]]) -> dict[str, int]:
    """For the `plain_text` of each text, a number that it shares with all that it matches."""
    links = [tuple(map(plain_text, pair[:2])) for pair in matches]
    return {text: n for link, n in zip(links, connected(links), strict=True) for text in link}


def _claim(known: set[frozenset], first: str, second: str) -> bool:
    """Whether they are two texts that have not been paired before. From now on, they have."""
    key = key_of(first, second)
    is_new = len(key) == 2 and key not in known
    known.add(key)
    return is_new
