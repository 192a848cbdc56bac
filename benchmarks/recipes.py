"""The recipes for own data, from a file to an archive, as a user runs them."""

import csv
import json
import sys
from collections.abc import Iterator
from itertools import islice

from benchmarks.bench import CONFIGS, Bench, spliced
from benchmarks.measure import Row, in_new_process


def recipes(bench: Bench) -> Iterator[Row]:
    return _from_file_to_archive(bench, 2_000)


def recipes_on_more(bench: Bench) -> Iterator[Row]:
    return _from_file_to_archive(bench, 200_000)


def _from_file_to_archive(bench: Bench, count: int) -> Iterator[Row]:
    with open(file := bench.folder / "pairs.csv", "w", encoding="utf-8", newline="") as out:
        csv.writer(out).writerows([("text1", "text2", "label"), *islice(_rows(bench), count)])
    for name in ("fast", "custom"):
        command = [sys.executable, "-m", "allennlp", "train", CONFIGS / f"{name}.jsonnet"]
        command += [
            "-fs",
            bench.folder / "recipe",
            "-o",
            json.dumps({"train_data_path": str(file), "trainer.cuda_device": -1}),
        ]
        taken, megabytes = in_new_process(command)
        work = f"`{name}`, from a file of {count:,} pairs to an archive"
        yield Row(work, f"{taken:,.0f} s, {megabytes:,.0f} MB", "", "")


def _rows(bench: Bench) -> Iterator[tuple]:
    """Quora's pairs and, when they run out, pairs with the halves of two that have one label."""
    yield from (pair[:3] for pair in bench.quora)
    for shift in range(1, 10):
        for first, second in zip(bench.quora, bench.quora[shift:], strict=False):
            if first.label == second.label:
                yield *map(spliced, first[:2], second[:2]), first.label
