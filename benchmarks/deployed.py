"""Exported models, beside the cross-encoder."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from statistics import median

import bimpm_runtime
from benchmarks.bench import Bench
from benchmarks.cross_encoder import CrossEncoder
from benchmarks.measure import Row, race_on_new, seconds


def cross_encoder(bench: Bench) -> Iterator[Row]:
    peer = CrossEncoder(bench.folder)
    for name in ("fast", "quora", "strong/quora", "custom", "custom --int8"):
        model = bimpm_runtime.load(bench.exported(*name.split()))
        title, samples = f"`{name}` against the cross-encoder", bench.samples(2 * bench.size)
        yield race_on_new(title, samples, model.predict_many, peer.in_bulk(), bench.rounds)

    def singly(model: bimpm_runtime.PairScorer, pairs: list) -> None:
        for pair in pairs:
            model.predict(*pair)

    ours = partial(singly, bimpm_runtime.load(bench.exported("fast")))
    title = "`fast` against the cross-encoder, one pair at a time"
    yield race_on_new(title, bench.samples(bench.size), ours, peer.singly(), bench.rounds)


def cores(bench: Bench) -> Iterator[Row]:
    for name, count in ("quora", 8), ("fast", 8), ("custom", 1):
        two, one = (bimpm_runtime.load(bench.exported(name), threads) for threads in (2, 1))
        samples, rival = bench.samples(count * bench.size), {"one core": one.predict_many}
        yield race_on_new(f"`{name}` on two cores", samples, two.predict_many, rival, bench.rounds)


def start_up(bench: Bench) -> Iterator[Row]:
    """A new process that predicts one pair. The stock one runs with no plugin of ours."""
    pair = bench.quora[0][:2]
    (file := bench.folder / "one.jsonl").write_text(
        json.dumps({"premise": pair[0], "hypothesis": pair[1]})
    )
    script = (
        f"import bimpm_runtime as r; r.load({str(bench.exported('fast'))!r}).predict(*{pair!r})"
    )
    commands = {
        "an export of `fast`": ["-c", script],
        "`quora_large`'s archive": [
            "-m",
            "allennlp",
            "predict",
            bench.archive("quora_large"),
            file,
        ],
        "stock": ["-m", "allennlp", "predict", bench.archive("stock_large"), file],
    }
    run = partial(subprocess.run, cwd=bench.folder, check=True, capture_output=True)
    times = [
        [seconds(partial(run, [sys.executable, *arguments])) for arguments in commands.values()]
        for _ in range(bench.rounds)
    ]
    *ours, stock = map(median, zip(*times, strict=True))
    for name, taken in zip(commands, ours, strict=False):
        against = f"{stock:.1f} s, stock's `allennlp predict`"
        yield Row(
            f"Start to first answer, {name}", f"{taken:.2f} s", against, f"{stock / taken:.1f}×"
        )
