"""The two stages together: each text's nearest, and then the model's word on those."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Optional

import numpy as np
from more_itertools import chunked

from bimpm_runtime.collection.comparer import BATCH_SIZE, Comparer, in_batches
from bimpm_runtime.collection.contents import Contents
from bimpm_runtime.network import States
from bimpm_runtime.workers import in_order

logger = logging.getLogger(__name__)
_VECTORS_AT_A_TIME = 1024
_FEWEST_FOR_A_THREAD = 16


class Found(NamedTuple):
    first: int
    second: int
    log_odds: float
    is_match: bool = True


class Stages:
    """It deals only in original rows. A match has log-odds above the `cut`, if there is one."""

    def __init__(self, comparer: Comparer, contents: Contents, cut: Optional[float] = None):
        self._comparer, self._contents, self._cut = comparer, contents, cut
        self._threads = comparer.network.threads

    def store(self, rows: range) -> None:
        """Gives the last `rows` their states and their vectors."""
        contents, unread = self._contents, list[int]()

        def encode(batch: Sequence[int]) -> tuple[Sequence[int], list[int], Any, Any]:
            new: list[int] = []
            for row in (row for row in batch if contents.originals[row] == row):
                (new if self._comparer.can_read(contents.text_at(row)) else unread).append(row)
            encoded = self._comparer.to_store(list(map(contents.text_at, new))) if new else ([], [])
            return batch, new, *encoded

        batches = in_batches(self._shown(rows, "encoding", "texts"), self._size_of)
        for batch, new, records, vectors in in_order(encode, batches, self._threads):
            record_of = dict(zip(new, records, strict=True))
            contents.states.extend(record_of.get(row, b"") for row in batch)
            if new:
                contents.neighbours.add(np.array(new), vectors)
        if unread:
            example = contents.text_at(min(unread))
            logger.warning(
                "%d texts, such as %.40r, have no word that the model can read. They match only "
                "their exact copies.",
                len(unread),
                example,
            )

    def for_each(self, queries: Sequence[str], candidates: int) -> Iterator[list[Found]]:
        """Each query's candidates, best first."""
        threads_each = self._threads if len(queries) == 1 else 1
        work = partial(self._for_queries, candidates, threads_each)
        numbered = enumerate(self._shown(queries, "searching", "texts"))
        size = min(max(len(queries) // (2 * self._threads), 1), _FEWEST_FOR_A_THREAD)
        batches = in_batches(numbered, lambda query: len(query[1]), size)
        for found in in_order(work, batches, self._threads):
            yield from found

    def matches(self, candidates: int) -> list[Found]:
        """Among the stored texts, best first."""
        contents, codes = self._contents, [np.empty(0, np.int64)]
        count, neighbours = len(contents), contents.neighbours
        readable = self._shown(neighbours.held_among(contents.distinct), "searching", "texts")
        for some in chunked(readable, _VECTORS_AT_A_TIME):
            vectors = neighbours.vectors_of(np.array(some))
            nearest = neighbours.nearest(vectors, candidates + 1, self._threads)
            rows, others = np.repeat(some, list(map(len, nearest))), np.concatenate(nearest)
            code = np.minimum(rows, others) * count + np.maximum(rows, others)
            codes.append(code[rows != others])
        distinct = self._shown(np.unique(np.concatenate(codes)), "comparing", "pairs")
        return _best_first(self.matches_among(divmod(int(code), count) for code in distinct))

    def matches_among(self, pairs: Iterable[tuple[int, int]]) -> Iterator[Found]:
        def judge(batch: Sequence[tuple[int, int]]) -> list[Found]:
            rows, places = np.unique(np.ravel(batch), return_inverse=True)
            states = self._comparer.recall(self._contents, rows.tolist())
            sides = states.select(places[::2]), states.select(places[1::2])
            return [found for found in self._judged(batch, *sides) if found.is_match]

        batches = in_batches(pairs, lambda pair: self._size_of(pair[0]) + self._size_of(pair[1]))
        for matches in in_order(judge, batches, self._threads):
            yield from matches

    def _for_queries(
        self, candidates: int, threads: int, queries: Sequence[tuple[int, str]]
    ) -> list[list[Found]]:
        comparer, contents = self._comparer, self._contents
        states, vectors = comparer.encode([text for _, text in queries])
        pairs, results = list[tuple[int, int]](), [list[Found]() for _ in queries]
        for place, rows in enumerate(contents.neighbours.nearest(vectors, candidates)):
            number, text = queries[place]
            if (same := contents.original_of.get(text)) is not None:  # The graph may miss it.
                results[place].append(Found(number, same, math.inf))
            if comparer.can_read(text):
                pairs += [(place, row) for row in rows.tolist() if row != same]

        def judge(batch: Sequence[tuple[int, int]]) -> list[Found]:
            places, rows = zip(*batch, strict=True)
            return self._judged(batch, states.select(list(places)), comparer.recall(contents, rows))

        def size_of(pair: tuple[int, int]) -> int:
            return len(queries[pair[0]][1]) + self._size_of(pair[1])

        share = min(max(math.ceil(len(pairs) / threads), _FEWEST_FOR_A_THREAD), BATCH_SIZE)
        for batch in in_order(judge, in_batches(pairs, size_of, share), threads):
            for found in batch:
                results[found.first].append(found._replace(first=queries[found.first][0]))
        return list(map(_best_first, results))

    def _judged(self, pairs: Sequence[tuple[int, int]], p: States, q: States) -> list[Found]:
        log_odds, is_match = (x.tolist() for x in self._comparer.judge(p, q, self._cut))
        return [Found(*pair, *rest) for pair, *rest in zip(pairs, log_odds, is_match, strict=True)]

    def _size_of(self, row: int) -> int:
        return self._contents.texts.size_of(row)

    def _shown(self, items: Any, doing: str, unit: str) -> Iterable:
        return self._comparer.model.with_progress(items, unit, doing) if len(items) > 1 else items


def _best_first(found: Iterable[Found]) -> list[Found]:
    return sorted(found, key=lambda x: (-x.log_odds, x.first, x.second))
