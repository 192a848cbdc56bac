"""Ours beside stock AllenNLP, both on one GPU."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from allennlp.predictors import Predictor

from benchmarks.bench import Bench
from benchmarks.measure import Row, race, race_on_new
from benchmarks.prediction import in_batches
from benchmarks.stock import stock_config

_LARGE_BATCHES = (256, 1024)


def gpu(bench: Bench) -> Iterator[Row]:
    if not torch.cuda.is_available():
        yield Row("On a GPU", "not run: this machine has none", "", "")
        return
    count = 8 * bench.size
    file = bench.write(bench.quora[:count])

    def ours(size: int, use_amp: bool = False) -> Callable:
        settings = {"trainer.cuda_device": 0, "trainer.use_amp": use_amp}
        config = bench.our_config("quora", file, **settings, **{"data_loader.batch_size": size})
        return partial(bench.train_epoch, config)

    def stock(*sizes: int) -> dict[str, Callable]:
        configs = {f"batches of {size}": stock_config(file, size, cuda_device=0) for size in sizes}
        return {name: partial(bench.train_epoch, config) for name, config in configs.items()}

    for title, work, rivals in (
        ("batches of 64", ours(64), stock(64)),
        ("batches of 512", ours(512), stock(*_LARGE_BATCHES)),
        ("mixed precision", ours(64, use_amp=True), {"ours in float32": ours(64)}),
    ):
        yield race(
            f"`allennlp train` on a GPU, an epoch, {title}", count, work, rivals, bench.rounds
        )
    yield _race_prediction(bench, count)


def _race_prediction(bench: Bench, count: int) -> Row:
    def load(name: str) -> Any:
        return Predictor.from_path(bench.archive(name), cuda_device=0, import_plugins=False)

    ours, stock = load("quora"), load("stock")
    rivals = {f"batches of {size}": partial(in_batches, stock, size) for size in _LARGE_BATCHES}
    title = "Predicting many pairs on a GPU"
    return race_on_new(title, bench.samples(count), ours.predict_many, rivals, bench.rounds)
