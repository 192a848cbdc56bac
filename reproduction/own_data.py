"""The recipes for own data, beside what people would use instead, on small public sets."""

import json
import logging
import random
import re
import string
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Optional

import torch
from allennlp.commands.train import train_model_from_file
from allennlp.data import DataLoader
from allennlp.models.archival import load_archive
from torch import Tensor, nn
from transformers import set_seed

import bimpm_runtime
from bimpm_allennlp import (
    Comparison,
    MatchingStrategy,
    MultiPerspectiveCosine,
    PairEvaluator,
    PairPredictor,
    PairReader,
)
from bimpm_allennlp.archives.export import export
from bimpm_allennlp.metrics.classification import calibration_bins
from reproduction import searching
from reproduction.runs import CONFIGS, Record

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class DataSet(NamedTuple):
    files: str  # with a place for train, dev and test
    measure: str
    reader: dict[str, Any]
    has_duplicates: bool = False


DATA_SETS = {
    "products": DataSet("products/%s.csv", "f1", {}, True),
    "sick": DataSet("sick/%s.txt", "accuracy", {"columns": {"label": "entailment_judgment"}}),
    "mrpc": DataSet("mrpc/%s.tsv", "accuracy", {}, True),
    "stsb": DataSet(
        "stsb/%s.csv", "spearman", {"column_order": [*[""] * 4, "label", "premise", "hypothesis"]}
    ),
    "wikiqa": DataSet("wikiqa/%s.tsv", "map", {"questions": "answered"}),
    "paws": DataSet("paws/%s.tsv", "accuracy", {}, True),
    "quora": DataSet(
        "quora/%s.tsv",
        "accuracy",
        {"column_order": ["label", "premise", "hypothesis", "id"], "max_instances": 2000},
        True,
    ),
}
# The sets that are also searched, and whether the two texts of a pair come from one collection.
SEARCHED = {"products": False, "wikiqa": False, "quora": True}
# Each is a config and its overrides.
OURS: dict[str, tuple[str, dict[str, Any]]] = {
    "custom": ("custom", {}),
    "fast": ("fast", {}),
    "no_matcher": ("custom", {"model.word_matcher.strategies": [f"{__name__}.TokenAlone"]}),
}
PEERS = ("cosine", "cross_encoder")


class TokenAlone(MatchingStrategy):
    """The ablation: as many features for a token, from its own state alone."""

    def __init__(self, cosine: MultiPerspectiveCosine, hidden_size: int = 75) -> None:
        super().__init__(cosine)
        self.layer = nn.Linear(cosine.weights.shape[2], hidden_size)

    def get_output_dim(self) -> int:
        return self.layer.out_features

    def forward(self, pair: Comparison) -> Tensor:
        return self.layer(pair.p).relu()


@dataclass
class Trial:
    """One system on one set, at one seed."""

    system: str
    set_name: str
    seed: int
    data: Path

    def __str__(self) -> str:
        return f"{self.name}, seed {self.seed}"

    @property
    def name(self) -> str:
        return f"{self.system}/{self.set_name}"

    @property
    def data_set(self) -> DataSet:
        return DATA_SETS[self.set_name]

    def file(self, part: str) -> str:
        return str(self.data / (self.data_set.files % part))

    def collection(self, part: str) -> searching.Collection:
        reader = PairReader(**self.data_set.reader)
        files = {
            x: list(reader.read_labelled_pairs(self.file(x))) for x in ("train", "dev", "test")
        }
        pairs = files.pop(part)[: reader.max_instances]
        return searching.Collection(pairs, list(chain(*files.values())), SEARCHED[self.set_name])

    def finish(self) -> Record:
        logging.getLogger().handlers.clear()
        figures = self._of_the_peer() if self.system in PEERS else self._of_ours()
        rounded = {name: round(x, 5) for name, x in figures.items() if x is not None}
        return {"config": self.name, "seed": self.seed, **rounded}

    def _of_the_peer(self) -> dict[str, Any]:
        from reproduction import peers  # Only now, because sentence-transformers is slow to import.

        start, reader = time.process_time(), PairReader(**self.data_set.reader)

        def read(path: Any) -> list:
            return list(reader.read_labelled_pairs(path))[: reader.max_instances]

        parts: list[Any] = [self.file("train"), self.file("dev")]
        if not Path(parts[1]).exists():
            parts = [{"file": parts[0], "part": part} for part in ("train", "held_out")]
        set_seed(self.seed)
        kind = peers.Cosine if self.system == "cosine" else peers.TunedCrossEncoder
        peer = kind(ENCODER, reader.survey(self.file("train")).target)
        peer.fit(*map(read, parts))
        seconds = round(time.process_time() - start)
        measures = peer.measure(read(self.file("test")))
        figures = {"test": measures[self.data_set.measure], "training_seconds": seconds}
        if self.set_name in SEARCHED and isinstance(peer, peers.TunedCrossEncoder):
            encode = partial(peers.SentenceTransformer(ENCODER).encode, normalize_embeddings=True)
            collections = map(self.collection, ("dev", "test"))
            figures |= searching.of_two_stages(encode, peer.scores, *collections)
        return figures

    def _of_ours(self) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            seconds = self.train(Path(folder))
            return {**self.score(Path(folder)), "training_seconds": seconds}

    def train(self, folder: Path) -> int:
        """The seconds of processor time from the file to the archive."""
        (config, overrides), dev = OURS[self.system], self.file("dev")
        settings = {
            **{f"dataset_reader.{key}": value for key, value in self.data_set.reader.items()},
            **dict.fromkeys(["random_seed", "numpy_seed", "pytorch_seed"], self.seed),
            "model.embedder.model_name": ENCODER,
            "train_data_path": self.file("train"),
            "validation_data_path": dev if Path(dev).exists() else None,
        }
        start = time.process_time()
        train_model_from_file(CONFIGS / f"{config}.jsonnet", folder, settings | overrides)
        return round(time.process_time() - start)

    def score(self, folder: Path) -> dict[str, Any]:
        archive: Any = load_archive(folder / "model.tar.gz")
        model, reader = archive.model, archive.dataset_reader
        loader = DataLoader.from_params(
            archive.config["validation_data_loader"], reader=reader, data_path=self.file("test")
        )
        loader.index_with(model.vocab)
        predictor = PairPredictor(model, reader)
        figures = {
            "dev": json.loads((folder / "metrics.json").read_text())["best_validation_score"],
            "test": PairEvaluator()(model, loader)[self.data_set.measure],
            "calibration_error": _calibration_error(model),
            "kept_after_a_typo": self._kept_after_a_typo(predictor),
        }
        if self.set_name in SEARCHED and self.system in ("custom", "fast"):
            dev, test = map(self.collection, ("dev", "test"))
            figures |= searching.of_an_index(predictor, test)
            figures |= searching.of_the_first_stage(predictor, dev, test)
        if (self.system, self.seed) == ("custom", 1):
            figures |= self._in_8_bits(predictor, loader, folder / "rounded")
        return figures

    def _in_8_bits(self, predictor: Any, loader: Any, folder: Path) -> dict[str, Any]:
        """Straight after the archive's own evaluation, whose answers it compares with."""
        model, decision = predictor.model, predictor.decision
        exact = decision.choose(model.scoreboard.last.logits)
        export(predictor, folder, in_8_bits=True)
        pairs = [pair for batch in loader.batches_of_pairs() for pair in batch]
        logits = bimpm_runtime.load(folder, threads=1).network.logits(pairs)
        model.learn_from(torch.from_numpy(logits), **loader.targets_of(pairs))
        changed = float((decision.choose(logits) != exact).mean())
        return {
            "test_in_8_bits": model.get_metrics(reset=True)[self.data_set.measure],
            "changed_in_8_bits": changed if model.target == "classes" else None,
        }

    def _kept_after_a_typo(self, predictor: PairPredictor) -> Optional[float]:
        """Of the duplicates that the model finds among the first 500."""
        if not self.data_set.has_duplicates or self.system not in ("custom", "fast"):
            return None
        every = predictor.reader.read_labelled_pairs(self.file("test"))
        pairs = [pair[:2] for pair in every if pair.label == "1"][:500]
        answers, rng = predictor.predict_many(pairs), random.Random(0)
        found = [pair for pair, x in zip(pairs, answers, strict=True) if x["label"] == "1"]
        again = predictor.predict_many((first, _mistyped(second, rng)) for first, second in found)
        return sum(answer["label"] == "1" for answer in again) / len(found) if found else None


def _mistyped(text: str, rng: random.Random) -> str:
    """Not training's kind of typo: any letter of any word of three or more may be hit."""
    places = [n for word in re.finditer("[A-Za-z]{3,}", text) for n in range(*word.span())]
    if not places:
        return text
    n, stray = rng.choice(places), rng.choice(string.ascii_lowercase)
    letter, following = text[n], text[n + 1 : n + 2]
    slips = following, following + letter, stray + following, letter + stray + following
    return text[:n] + rng.choice(slips) + text[n + 2 :]


def _calibration_error(model: Any) -> Optional[float]:
    if model.target != "classes":
        return None
    scores = model.scoreboard.last
    return calibration_bins(model.decision.probabilities(scores.logits), scores.targets)[1]


def is_in(data: Path) -> bool:
    return all((data / (x.files % "train")).is_file() for x in DATA_SETS.values())


def trials(data: Path, seeds: int) -> list[Trial]:
    """The cosine draws nothing at random, and the other comparisons are slow, so they get one."""
    return [
        Trial(system, name, seed, data)
        for seed in range(1, seeds + 1)
        for system in (*OURS, *PEERS)
        for name in DATA_SETS
        if system in ("custom", "fast") or seed == 1
    ]
