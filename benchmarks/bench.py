"""The sentences, configs and trained archives that the rows share."""

import csv
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Optional

from allennlp.commands.train import TrainModel, train_model
from allennlp.common import Params
from more_itertools import chunked

from benchmarks.stock import stock_config
from bimpm_allennlp import QuoraReader, WikiQaReader
from bimpm_allennlp.archives.export import export
from bimpm_allennlp.commands.command import load_predictor
from bimpm_runtime.pairs import Pair

CONFIGS = Path(__file__).parents[1] / "training_configs"


class Bench:
    def __init__(self, data: Optional[Path], folder: Path, size: int, rounds: int) -> None:
        self.data, self.folder, self.size, self.rounds = data, folder, size, rounds
        self._archives: dict[str, Path] = {}

    def source(self, name: str) -> str:
        if self.data:
            return str(self.data / name / "train.tsv")
        return Params.from_file(CONFIGS / f"{name}.jsonnet")["train_data_path"]

    @cached_property
    def quora(self) -> list[Pair]:
        return _shuffled(QuoraReader().read_labelled_pairs(self.source("quora")))

    @cached_property
    def wikiqa(self) -> list[Pair]:
        return _shuffled(WikiQaReader().read_labelled_pairs(self.source("wikiqa")))

    def samples(self, size: int) -> Iterator[list[tuple[str, str]]]:
        return chunked((pair[:2] for pair in self.quora), size)

    def split_questions(self, size: int) -> tuple[list[str], list[str]]:
        """A collection of distinct ones, and the others."""
        questions = list(dict.fromkeys(text for pair in self.quora for text in pair[:2]))
        return questions[:size], questions[size:]

    def write(self, pairs: list[Pair]) -> str:
        """In the Quora partition's format, which both sides read."""
        with tempfile.NamedTemporaryFile(
            "w", suffix=".tsv", dir=self.folder, delete=False, encoding="utf-8"
        ) as file:
            rows = ((x.label, x.premise, x.hypothesis, x.id) for x in pairs)
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)
        return file.name

    def our_config(self, name: str, file: str, **overrides: Any) -> dict:
        """Neither side loads a vector file: that is a fixed cost, and changes no later step."""
        overrides = {
            "train_data_path": file,
            "validation_data_path": None,
            **({} if name in ("custom", "fast") else {"model.embedder.pretrained_file": None}),
            "trainer.num_epochs": 1,
            "trainer.cuda_device": -1,
            **overrides,
        }
        params = Params.from_file(CONFIGS / f"{name}.jsonnet", json.dumps(overrides))
        return params.as_dict(quiet=True)

    def train_epoch(self, config: dict) -> None:
        """`allennlp train` from reading the file to the end of the epoch."""
        with tempfile.TemporaryDirectory() as folder:
            params = Params(config).duplicate()
            TrainModel.from_params(params, serialization_dir=folder, local_rank=0).run()

    def archive(self, name: str) -> Path:
        """A barely trained model: one of our configs, "stock" or "stock_large"."""
        if name not in self._archives:
            file = self.write(self.quora[-128:])
            if name.startswith("stock"):
                config = stock_config(file, 16, large=name == "stock_large")
            else:
                config = self.our_config(name, file, type="bimpm_allennlp.PairTraining")
                config["dataset_reader"]["column_order"] = ["label", "premise", "hypothesis", "id"]
            train_model(Params(config), folder := self.folder / name)
            sys.excepthook = sys.__excepthook__  # AllenNLP's would log to a closed stream.
            self._archives[name] = folder / "model.tar.gz"
        return self._archives[name]

    def exported(self, name: str, option: str = "") -> Path:
        if not (folder := self.folder / f"{name}{option}.exported").exists():
            export(load_predictor(str(self.archive(name))), folder, in_8_bits=option == "--int8")
        return folder


def spliced(first: str, second: str) -> str:
    """The start of one and the end of the other, for when there are too few real texts."""
    start, end = first.split(), second.split()
    return " ".join(start[: len(start) // 2] + end[len(end) // 2 :])


def _shuffled(pairs: Any) -> list[Pair]:
    pairs = list(pairs)
    random.Random(0).shuffle(pairs)
    return pairs
