"""Archives, beside stock AllenNLP."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from allennlp.commands import predict as predict_command
from allennlp.common import Params
from allennlp.data import DataLoader
from allennlp.evaluation import SimpleEvaluator
from allennlp.models.archival import load_archive
from allennlp.predictors import Predictor
from more_itertools import chunked

import bimpm_runtime
from benchmarks.bench import Bench
from benchmarks.measure import Row, race_on_new, rate, seconds
from benchmarks.training import BASELINES
from bimpm_allennlp import PairEvaluator
from bimpm_allennlp.archives.ensemble import write_ensemble
from bimpm_allennlp.archives.export import export
from bimpm_allennlp.commands.predict import PairManager

_BATCH_SIZES = (8, 16, 32)


def _load(bench: Bench, name: str, cuda_device: int = -1) -> Any:
    return Predictor.from_path(bench.archive(name), cuda_device=cuda_device, import_plugins=False)


def _requests(pairs: list) -> list[dict]:
    return [{"premise": x[0], "hypothesis": x[1]} for x in pairs]


def _at_each_batch_size(work: Callable, sizes: Sequence[int] = _BATCH_SIZES) -> dict[str, Callable]:
    return {f"batches of {size}": partial(work, size) for size in sizes}


def _in_batches(stock: Predictor, size: int, pairs: list) -> None:
    for batch in chunked(_requests(pairs), size):
        stock.predict_batch_json(batch)


def race_many(
    bench: Bench,
    title: str,
    names: tuple[str, str],
    count: int,
    sizes: Sequence[int] = _BATCH_SIZES,
    cuda_device: int = -1,
) -> Row:
    ours, stock = (_load(bench, name, cuda_device) for name in names)
    rivals = _at_each_batch_size(partial(_in_batches, stock), sizes)
    return race_on_new(title, bench.samples(count), ours.predict_many, rivals, bench.rounds)


def predict(bench: Bench) -> Iterator[Row]:
    yield race_many(bench, "Predicting many pairs, Python", ("quora", "stock"), bench.size)
    ours, stock = _load(bench, "quora"), _load(bench, "stock")

    def as_file(pairs: list) -> str:
        file = bench.folder / "in.jsonl"
        file.write_text("".join(json.dumps(x) + "\n" for x in _requests(pairs)))
        return str(file)

    def command(manager: type, predictor: Predictor, size: int, file: str) -> None:
        manager(predictor, file, str(bench.folder / "out.jsonl"), size, False, False).run()

    rivals = _at_each_batch_size(partial(command, predict_command._PredictManager, stock))
    work, samples = partial(command, PairManager, ours, 1), bench.samples(bench.size)
    yield race_on_new("`allennlp predict`", samples, work, rivals, bench.rounds, as_file)

    def rank(pairs: list) -> None:
        ours.rank(pairs[0][0], [pair[1] for pair in pairs])

    ours = _load(bench, "quora")
    samples = ([(pairs[0][0], pair[1]) for pair in pairs] for pairs in bench.samples(1000))
    rivals = _at_each_batch_size(partial(_in_batches, stock))
    yield race_on_new("Ranking 1,000 candidates", samples, rank, rivals, bench.rounds)

    def singly(predictor: Predictor, pairs: list) -> None:
        for request in _requests(pairs):
            predictor.predict_json(request)

    work, rivals = partial(singly, _load(bench, "quora")), {"stock": partial(singly, stock)}
    yield race_on_new("One pair at a time", bench.samples(300), work, rivals, bench.rounds)


def predict_large(bench: Bench) -> Iterator[Row]:
    names = ("quora_large", "stock_large")
    yield race_many(bench, "Predicting, `quora_large`", names, bench.size // 2)


def evaluate(bench: Bench) -> Iterator[Row]:
    ours, stock = (load_archive(bench.archive(name)) for name in ("quora", "stock"))

    def work(evaluator: Any, archive: Any, settings: dict, file: str) -> None:
        reader = archive.validation_dataset_reader
        loader = DataLoader.from_params(Params(settings).duplicate(), reader=reader, data_path=file)
        loader.index_with(archive.model.vocab)
        evaluator(archive.model, loader)

    def of_stock(size: int, file: str) -> None:
        work(
            SimpleEvaluator(),
            stock,
            {"batch_sampler": {"type": "bucket", "batch_size": size}},
            file,
        )

    settings = ours.config["validation_data_loader"].as_dict(quiet=True)
    of_ours, rivals = partial(work, PairEvaluator(), ours, settings), _at_each_batch_size(of_stock)
    samples = chunked(bench.quora, 2 * bench.size)
    yield race_on_new("`allennlp evaluate`", samples, of_ours, rivals, bench.rounds, bench.write)


def others(bench: Bench) -> Iterator[Row]:
    ours = _load(bench, "quora")
    export(ours, bench.folder / "onnx", as_onnx=True)
    write_ensemble([str(bench.archive("quora"))] * 4, bench.folder / "ensemble.tar.gz")
    scorers = {
        "`quora`": ours,
        "`quora` from `export-onnx`": bimpm_runtime.load(bench.folder / "onnx"),
        "an ensemble of four": Predictor.from_path(bench.folder / "ensemble.tar.gz"),
        **{f"`{name}`": _load(bench, f"baselines/{name}") for name in BASELINES},
    }
    for name, scorer in scorers.items():
        samples = bench.samples(count := 4 * bench.size)
        yield rate(
            f"Predicting, {name}",
            count,
            lambda s=scorer, x=samples: s.predict_many(next(x)),
            bench.rounds,
        )
    pairs = next(bench.samples(200))
    yield rate("`explain`", 20, lambda: [ours.explain(*pair) for pair in pairs[:20]], bench.rounds)
    long = [" ".join(ours.split(" ".join(texts))[:512]) for texts in zip(*pairs, strict=True)]
    taken = seconds(partial(ours.explain, *long))
    yield Row("`explain`, two texts of 512 tokens", f"{taken:.1f} s", "", "")
