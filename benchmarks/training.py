import tracemalloc
from collections.abc import Iterator, Sequence
from functools import partial

from allennlp.common import Params
from allennlp.data import DataLoader, DatasetReader, Vocabulary

from benchmarks.bench import Bench
from benchmarks.measure import Row, race, rate
from benchmarks.stock import stock_config
from bimpm_allennlp.modules.backend.large_products import processor_has_bfloat16
from bimpm_runtime.pairs import Pair

BASELINES = (
    "siamese_cnn",
    "siamese_lstm",
    "multi_perspective_cnn",
    "multi_perspective_lstm",
    "ldc",
)


def _race_epoch(
    bench: Bench,
    title: str,
    name: str,
    pairs: list[Pair],
    sizes: Sequence[int] = (16, 32),
) -> Row:
    file, large = bench.write(pairs), name == "quora_large"
    stock = {
        f"batches of {size}": partial(bench.train_epoch, stock_config(file, size, large))
        for size in sizes
    }
    ours = partial(bench.train_epoch, bench.our_config(name, file))
    return race(f"`allennlp train`, an epoch, {title}", len(pairs), ours, stock, bench.rounds)


def train(bench: Bench) -> Iterator[Row]:
    yield _race_epoch(
        bench, "Quora, one batch size", "quora", bench.quora[: bench.size], sizes=[64]
    )
    yield _race_epoch(bench, "Quora", "quora", bench.quora[: bench.size])
    yield _race_epoch(bench, "WikiQA", "quora", bench.wikiqa[: bench.size // 2])


def train_large(bench: Bench) -> Iterator[Row]:
    yield _race_epoch(bench, "`quora_large`", "quora_large", bench.quora[: bench.size // 4])


def bfloat16(bench: Bench) -> Iterator[Row]:
    name = "`allennlp train`, an epoch, Quora, bfloat16"
    if not processor_has_bfloat16():
        yield Row(name, "not run: this processor has no bfloat16", "", "")
        return
    file = bench.write(bench.quora[: bench.size])
    ours, in_float32 = (
        partial(bench.train_epoch, bench.our_config("quora", file, **{"trainer.type": trainer}))
        for trainer in ("bimpm_bfloat16", "gradient_descent")
    )
    yield race(name, bench.size, ours, {"ours in float32": in_float32}, bench.rounds)


def train_baselines(bench: Bench) -> Iterator[Row]:
    file = bench.write(bench.quora[: bench.size])
    for name in BASELINES:
        work = partial(bench.train_epoch, bench.our_config(f"baselines/{name}", file))
        yield rate(f"Training `{name}`", bench.size, work, bench.rounds)


def _bytes_held(config: dict) -> int:
    params = Params(config)
    reader = DatasetReader.from_params(params["dataset_reader"])
    tracemalloc.start()
    loader = DataLoader.from_params(
        params["data_loader"], reader=reader, data_path=params["train_data_path"]
    )
    loader.index_with(Vocabulary.from_instances(loader.iter_instances()))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held


def memory(bench: Bench) -> Iterator[Row]:
    """The growth from a file to one twice as long, which leaves out what is held for any file."""
    pairs = bench.quora[: 5 * bench.size]
    once, twice = bench.write(pairs), bench.write(pairs * 2)
    _bytes_held(bench.our_config("quora", once))  # spaCy keeps its rules and words for good.
    ours, stock = (
        (_bytes_held(config(twice)) - _bytes_held(config(once))) / len(pairs)
        for config in (partial(bench.our_config, "quora"), partial(stock_config, batch_size=64))
    )
    ratio = f"{stock / ours:.1f}× less"
    yield Row("Memory held per training pair", f"{ours:,.0f} B", f"{stock:,.0f} B", ratio)
