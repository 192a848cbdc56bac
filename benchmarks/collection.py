"""Searching and deduplicating 100,000 texts, and ten times as many, beside the cross-encoder."""

import json
import random
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from more_itertools import chunked

import bimpm_runtime
from benchmarks.bench import Bench, spliced
from benchmarks.cross_encoder import CrossEncoder
from benchmarks.measure import Row, in_new_process, race_on_new, seconds, tenfold_row
from bimpm_runtime.collection.index import CANDIDATES_FOR_A_QUERY

SIZE = 100_000
_QUERIES_IN_A_ROUND = 40
_DEDUPE = """import json, sys, bimpm_runtime
bimpm_runtime.load(sys.argv[1]).index(json.load(open(sys.argv[2]))).duplicates()"""


def search(bench: Bench) -> Iterator[Row]:
    peer, (texts, queries) = CrossEncoder(bench.folder), bench.split_questions(SIZE)
    for name in ("fast", "custom"):
        index = bimpm_runtime.load(bench.exported(name)).index()
        rate = len(texts) / seconds(partial(index.add, texts))
        index.save(folder := bench.folder / f"{name}.index")
        size = sum(path.stat().st_size for path in folder.iterdir()) / len(texts)
        yield Row(f"Indexing, `{name}`", f"{rate:,.0f} texts/s, {size:,.0f} bytes each", "", "")

        def ours(queries: list[str], index: bimpm_runtime.Index = index) -> None:
            for query in queries:
                index.search(query)

        rivals = {way: partial(_reranked, index, score) for way, score in peer.in_bulk().items()}
        title = f"A query over {len(texts):,} texts, `{name}`"
        yield race_on_new(title, chunked(queries, _QUERIES_IN_A_ROUND), ours, rivals, bench.rounds)


def _reranked(index: bimpm_runtime.Index, score: Callable, queries: list[str]) -> None:
    """The index's own first stage, and then the cross-encoder."""
    for query in queries:
        vectors = index._comparer.encode([query])[1]
        (rows,) = index._contents.neighbours.nearest(vectors, CANDIDATES_FOR_A_QUERY)
        score([(query, index.text(row)) for row in rows])


def dedupe(bench: Bench) -> Iterator[Row]:
    texts = bench.split_questions(SIZE)[0]
    ways, sample = CrossEncoder(bench.folder).in_bulk().values(), next(bench.samples(bench.size))
    best = min(ways, key=lambda score: seconds(partial(score, sample)))
    taken, megabytes = _dedupe(bench, texts)
    pairs = [pair[:2] for pair in bench.quora[: len(texts) // 10]]
    theirs = seconds(partial(best, pairs)) * len(texts) / len(pairs)
    yield Row(
        f"Deduplicating {len(texts):,} texts, `fast`",
        f"{taken:.0f} s, {megabytes:,.0f} MB",
        f"{theirs:.0f} s, the cross-encoder on as many pairs",
        f"{theirs / taken:.2f}×",
    )


def dedupe_more(bench: Bench) -> Iterator[Row]:
    many = list(islice(_spliced(bench.split_questions(SIZE)[0]), 10 * SIZE))
    small, large = _dedupe(bench, many[:SIZE]), _dedupe(bench, many)
    yield tenfold_row(f"Deduplicating {len(many):,} spliced texts, `fast`", small, large)


def _dedupe(bench: Bench, texts: list[str]) -> tuple[float, float]:
    (file := Path(bench.folder, "texts.json")).write_text(json.dumps(texts))
    return in_new_process([sys.executable, "-c", _DEDUPE, bench.exported("fast"), file])


def _spliced(texts: list[str]) -> Iterator[str]:
    """There are not a million questions."""
    rng, seen = random.Random(0), set()
    while True:
        if (text := spliced(rng.choice(texts), rng.choice(texts))) not in seen:
            seen.add(text)
            yield text
