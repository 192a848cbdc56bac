"""Ours beside stock AllenNLP, both on one GPU."""

from collections.abc import Callable, Iterator
from functools import partial

import torch

from benchmarks.bench import Bench
from benchmarks.measure import Row, race
from benchmarks.prediction import race_many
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
    title, names = "Predicting many pairs on a GPU", ("quora", "stock")
    yield race_many(bench, title, names, count, _LARGE_BATCHES, cuda_device=0)
