"""The matcher alone, and the limit that arithmetic sets on the whole model."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from statistics import fmean

import torch
from allennlp.predictors import Predictor
from torch.profiler import profile

from benchmarks.bench import Bench
from benchmarks.measure import Row, Work, race, seconds
from benchmarks.stock import StockMatcher
from bimpm_allennlp import BilateralMatcher, QuoraReader


def _step(matcher: torch.nn.Module, batch: int, tokens: int, repeats: int = 1) -> Work:
    p, q = (torch.randn(batch, tokens, 200, requires_grad=True) for _ in range(2))
    mask = torch.ones(batch, tokens, dtype=torch.bool)

    def work() -> None:
        for _ in range(repeats):
            sum(side.sum() for side in matcher(p, mask, q, mask)).backward()

    return work


def peak_megabytes(work: Work) -> float:
    """The most that torch holds at once. The kernels' scratch for one pair is not counted."""
    with profile(profile_memory=True) as profiler:
        work()
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        profiler.export_chrome_trace(file.name)
        with open(file.name) as trace:
            events = json.load(trace)["traceEvents"]
    totals = [x["args"]["Total Allocated"] for x in events if x.get("name") == "[memory]"]
    return (max(totals) - min(totals)) / 2**20


def matcher(bench: Bench) -> Iterator[Row]:
    for tokens, batch, repeats in [(5, 7, 20), (10, 64, 5), (13, 33, 5), (30, 64, 1), (100, 16, 1)]:
        name = f"Matcher, forward and backward, {batch} × {tokens} tokens"
        ours, stock = (
            _step(x, batch, tokens, repeats) for x in (BilateralMatcher(), StockMatcher())
        )
        yield race(name, batch * repeats, ours, {"`BiMpmMatching`": stock}, bench.rounds)
    small, large = (peak_megabytes(_step(x, 2, 400)) for x in (BilateralMatcher(), StockMatcher()))
    name = "Matcher, peak memory, 2 × 400 tokens"
    yield Row(name, f"{small:.0f} MB", f"{large:.0f} MB", f"{large / small:.1f}× less")


def flops_per_pair(m: int, n: int) -> tuple[float, float]:
    """Matrix-product operations to predict and to train, without characters or any caching."""
    lstms = (m + n) * 2 * 2 * 400 * (350 + 100 + 160 + 100)
    cosines = (m + n) * 2 * 2 * 20 * 100 * 11 + m * n * 2 * 2 * 2 * 100 * 2
    max_pooling = m * n * 2 * 2 * 2 * 20 * 100
    frozen_inputs = (m + n) * 2 * 2 * 400 * 300
    return lstms + cosines + max_pooling, 3 * (lstms + cosines) + max_pooling - frozen_inputs


def _best_product_rate() -> float:
    """Operations a second, by the faster of torch's BLAS and oneDNN."""
    squares = [torch.randn(1500, 1500)]
    if torch.backends.mkldnn.is_available():
        squares.append(squares[0].to_mkldnn())
    products = [partial(torch.nn.functional.linear, x, x) for x in squares]
    return 2 * 1500**3 / min(map(seconds, products * 10))


def limit(bench: Bench) -> Iterator[Row]:
    best = _best_product_rate()
    pairs = bench.quora[: 4 * bench.size]
    examples = map(QuoraReader().splitter, pairs)
    counts = [flops_per_pair(len(x.premise), len(x.hypothesis)) for x in examples]
    predict = partial(
        Predictor.from_path(bench.archive("quora")).predict_many, [x[:2] for x in pairs]
    )
    train = partial(bench.train_epoch, bench.our_config("quora", bench.write(pairs)))
    for name, work, flops in zip(
        ("predicting", "training"), (predict, train), zip(*counts, strict=True), strict=True
    ):
        ours, most = len(pairs) / seconds(work), best / fmean(flops)
        against = (
            f"{most:,.0f}/s: {fmean(flops) / 1e6:.0f} MFLOP a pair at {best / 1e9:.0f} GFLOP/s"
        )
        yield Row(
            f"Share of the arithmetic limit, {name}",
            f"{ours:,.0f}/s",
            against,
            f"{ours / most:.0%}",
        )
