"""A file of labelled pairs as a collection: is the best hit right, and are the duplicates found?"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from bimpm_allennlp.data.hold_out import plain_text
from bimpm_allennlp.data.mining import families, key_of
from bimpm_runtime import PairScorer
from bimpm_runtime.collection.index import CANDIDATES_FOR_A_DUPLICATE, CANDIDATES_FOR_A_QUERY
from bimpm_runtime.pairs import Pair

Texts = tuple[str, str]
Score = Callable[[Sequence[Texts]], Iterable[float]]


class Collection:
    """
    The premises of some `pairs` are looked for among their hypotheses or, if `pooled`, among all
    their texts. Two texts match if a chain of labelled matches joins them. A pair that is labelled
    `elsewhere` may have been learnt, so it counts neither way.
    """

    def __init__(self, pairs: Sequence[Pair[str]], elsewhere: Sequence[Pair[str]], pooled: bool):
        premises, hypotheses = {x.premise for x in pairs}, {x.hypothesis for x in pairs}
        self.texts = sorted(premises | hypotheses if pooled else hypotheses)
        self.sought, self.pooled = self.texts if pooled else sorted(premises), pooled
        self._ignored = {key_of(*pair[:2]) for pair in elsewhere}
        family_of = families([pair for pair in (*pairs, *elsewhere) if pair.label == "1"])
        members = defaultdict(list)
        for text in self.texts:
            members[family_of.get(plain_text(text))].append(text)
        self._right = self._counted(
            (text, other)
            for text in self.sought
            for other in members[family_of.get(plain_text(text), -1)]
        )
        answered = {text for key in self._right for text in key}
        self.queries = sorted(text for text in premises if plain_text(text) in answered)

    def top_1(self, rankings: Iterable[Iterable[str]]) -> float:
        """Each query's texts, best first."""
        right = 0
        for query, texts in zip(self.queries, rankings, strict=True):
            counted = (key for text in texts for key in self._counted([(query, text)]))
            right += next(counted, None) in self._right
        return right / len(self.queries)

    def f1(self, found: Iterable[Texts]) -> float:
        keys = self._counted(found)
        return 2 * len(keys & self._right) / (len(keys) + len(self._right))

    def best_threshold(self, scores: dict[Texts, float]) -> float:
        by_key = {key_of(*pair): score for pair, score in scores.items() if self._counted([pair])}
        falling = sorted(by_key, key=by_key.__getitem__, reverse=True)
        hits = np.cumsum([key in self._right for key in falling])
        return by_key[falling[np.argmax(hits / (np.arange(1, len(hits) + 1) + len(self._right)))]]

    def _counted(self, pairs: Iterable[Texts]) -> set[frozenset]:
        return {key for pair in pairs if len(key := key_of(*pair)) == 2} - self._ignored


def of_an_index(model: PairScorer, test: Collection) -> dict[str, float]:
    """At its defaults."""
    index, texts = model.index(test.texts), test.texts
    hits = index.search_many(test.queries)
    found = index.duplicates() if test.pooled else index.links(test.sought)
    return {
        "top_1": test.top_1([texts[hit["index"]] for hit in some] for some in hits),
        "duplicate_f1": test.f1((test.sought[x["first"]], texts[x["second"]]) for x in found),
    }


def of_two_stages(
    encode: Callable[[list[str]], Any], score: Score | None, dev: Collection, test: Collection
) -> dict[str, float]:
    """An exact search by cosine, reranked by any `score`, with the best threshold of `dev`."""

    def scored(collection: Collection, queries: list[str], count: int) -> dict[Texts, float]:
        cosines = encode(queries) @ encode(collection.texts).T
        nearest = np.argsort(-cosines, axis=1)[:, : count + collection.pooled]
        by_pair = {
            (query, collection.texts[row]): float(cosines[place, row])
            for place, query in enumerate(queries)
            for row in nearest[place]
        }
        return dict(zip(by_pair, score(list(by_pair)), strict=True)) if score else by_pair

    def candidates(collection: Collection) -> dict[Texts, float]:
        return scored(collection, collection.sought, CANDIDATES_FOR_A_DUPLICATE)

    rankings = defaultdict(list)
    scores = scored(test, test.queries, CANDIDATES_FOR_A_QUERY)
    for query, text in sorted(scores, key=scores.__getitem__, reverse=True):
        rankings[query].append(text)
    threshold = dev.best_threshold(candidates(dev))
    return {
        "top_1": test.top_1(map(rankings.__getitem__, test.queries)),
        "duplicate_f1": test.f1(pair for pair, x in candidates(test).items() if x >= threshold),
    }


def of_the_first_stage(model: PairScorer, dev: Collection, test: Collection) -> dict[str, float]:
    network, vectors = model.network, dict[str, np.ndarray]()

    def encode(texts: list[str]) -> np.ndarray:
        for text in set(texts).difference(vectors):
            vectors[text] = network.encode([model.split(text)]).directions[0]
        return np.array([vectors[text] for text in texts])

    return {f"first_stage_{name}": x for name, x in of_two_stages(encode, None, dev, test).items()}
