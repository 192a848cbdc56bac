import json
import logging
import re
import sys
import tarfile
from collections import defaultdict
from functools import cache
from math import log
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np
import pytest
from allennlp.commands import main
from allennlp.commands.train import train_model
from allennlp.common import Params
from allennlp.common.params import with_overrides
from sklearn.metrics import accuracy_score, average_precision_score

from bimpm_allennlp import plain_torch

ROOT = Path(__file__).parents[1]
FORMATS = ROOT / "fixtures/formats"
VECTORS = ROOT / "fixtures/vectors.txt"
SAMPLE = ROOT / "fixtures/sample"
CASES = ROOT / "fixtures/cases"
FORMAT_1 = ROOT / "fixtures/stored/format_1"
FILE_OF_READER = {
    "QuoraReader": "quora.tsv",
    "SnliReader": "snli.jsonl",
    "TrecQaReader": "trecqa.xml",
    "WikiQaReader": "wikiqa.tsv",
    "PairReader": "pairs.csv",
}
AWKWARD_PAIRS = [
    ("Why is the sea salty?", "What makes the sea salty, and a walrus wet, in Paris?"),
    ("owls", "Zyxqvian"),
    ("", "Can owls see colour?"),
    ("Is it " + "very " * 30 + "long?", ""),
    ("", ""),
]


def config(name, tiny=True, **overrides):
    """A shipped config; if `tiny`, for one epoch on fixtures. `a__b` overrides `a.b`."""
    shipped, defaults = json.loads(_as_json(name)), {}
    if tiny:
        file = str(FORMATS / FILE_OF_READER[shipped["dataset_reader"]["type"].split(".")[-1]])
        defaults = {"train_data_path": file, "validation_data_path": file, "trainer.num_epochs": 1}
        if "model_name" in shipped["model"].get("embedder", {}) and "model" not in overrides:
            defaults["model.embedder.model_name"] = str(FORMAT_1 / "tiny_bert")
        if "pretrained_file" in shipped["model"].get("embedder", {}):
            defaults["model.embedder.pretrained_file"] = str(VECTORS)
            defaults["model.embedder.embedding_dim"] = 8
    defaults.update((key.replace("__", "."), value) for key, value in overrides.items())
    return Params(with_overrides(shipped, json.loads(json.dumps(defaults, default=str))))


@cache
def _as_json(name):
    """Jsonnet takes a tenth of a second on any file."""
    path = ROOT / "training_configs" / f"{name}.jsonnet"
    return json.dumps(Params.from_file(path).as_dict(quiet=True))


def with_transformer(folder):
    return {
        "dataset_reader__token_indexers__tokens__model_name": folder,
        "model__embedder__token_embedders__tokens__model_name": folder,
    }


def offline(params, transformer):
    text = re.sub(r'"[^"]*MiniLM[^"]*"', json.dumps(str(transformer)), json.dumps(params.as_dict()))
    return Params(json.loads(text))


def train(name, folder, tiny=True, **overrides):
    return train_params(config(name, tiny, **overrides), folder)


def train_params(params, folder, **options):
    with _logging_restored():
        train_model(params, folder, **options)
    return Path(folder, "model.tar.gz")


def allennlp(*arguments):
    """The `allennlp` command, in this process: a new one would spend ten seconds importing."""
    with patch.object(sys, "argv", ["allennlp", *map(str, arguments)]), _logging_restored():
        main()


def _logging_restored():
    """Training replaces the root logger's handlers."""
    return patch.object(logging.getLogger(), "handlers", [])


def repacked(archive, folder, change):
    """A copy of an archive, after `change` has had its config."""
    with tarfile.open(archive) as source:
        source.extractall(content := folder / "content", filter="data")
    stored = json.loads((content / "config.json").read_text())
    change(stored)
    (content / "config.json").write_text(json.dumps(stored))
    with tarfile.open(folder / "repacked.tar.gz", "w:gz") as target:
        target.add(content, ".")
    return folder / "repacked.tar.gz"


def metrics_of(archive):
    return json.loads(archive.with_name("metrics.json").read_text())


def evaluate(archive, file, folder, *options):
    allennlp("evaluate", archive, file, "--output-file", folder / "evaluation.json", *options)
    return json.loads((folder / "evaluation.json").read_text())


def measures_from_predictions(predictor, file):
    """What `evaluate` must report, by scikit-learn from the predictor's answers."""
    pairs = list(predictor.reader.read_labelled_pairs(file))[: predictor.reader.max_instances]
    results = predictor.predict_many(pair[:2] for pair in pairs)
    accuracy = accuracy_score([x.label for x in pairs], [x["label"] for x in results])
    measures = {"accuracy": pytest.approx(accuracy)}
    questions = defaultdict(list)
    for pair, result in zip(pairs, results, strict=True):
        if pair.group is not None:
            questions[pair.group].append((pair.label == "1", result["probabilities"]["1"]))
    if questions:
        # A tie may fall either way.
        worst, best = (fmean(_average_precision(x, n) for x in questions.values()) for n in (-1, 1))
        return {**measures, "map": pytest.approx((worst + best) / 2, abs=(best - worst) / 2 + 1e-6)}
    if len(pairs) <= 64:  # AllenNLP's loss is a mean of batches.
        likelihoods = (y["probabilities"][x.label] for x, y in zip(pairs, results, strict=True))
        measures["loss"] = pytest.approx(-fmean(map(log, likelihoods)), abs=1e-5)
    return measures


def _average_precision(candidates, nudge):
    right, scores = np.array(candidates).T
    return average_precision_score(right, scores + 1e-7 * nudge * right + 1e-12 * right.cumsum())


def read_json_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_json_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def probabilities(results):
    return [p for result in results for _, p in sorted(result["probabilities"].items())]


def in_plain_torch(predictor, pairs):
    """The probabilities by the model's definition."""
    with plain_torch():
        return probabilities(predictor.predict_many(pairs))
