import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from bimpm_allennlp import ChooseThreshold, Encoded, PairPredictor
from tests.support import AWKWARD_PAIRS, FORMAT_1


def test_importing_the_runtime_loads_neither_torch_nor_allennlp():
    script = """
import importlib, pkgutil, sys, bimpm_runtime
for module in pkgutil.walk_packages(bimpm_runtime.__path__, "bimpm_runtime."):
    importlib.import_module(module.name)
print(sorted({"torch", "allennlp", "bimpm_allennlp", "numba"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['numba']\n"


@pytest.mark.parametrize("name", ["large", "siamese_cnn", "ldc", "ensemble", "transformer_joint"])
def test_texts_encoded_apart_then_joined_stored_and_sliced_score_as_ever(name, tmp_path):
    model = PairPredictor.from_path(FORMAT_1 / f"{name}.tar.gz", import_plugins=False)
    network = model.in_torch
    texts = [model.split(text) for pair in AWKWARD_PAIRS for text in pair]
    Encoded.join([network.encode(texts[:3]), network.encode(texts[3:7])]).save(tmp_path / "stored")
    rest = network.encode(texts[7:]).map(np.asarray)
    every = Encoded.join([Encoded.load(tmp_path / "stored"), rest])
    logits = network.compare(every.select([0, 2, 4, 6, 8]), every.select([1, 3, 5, 7, 9]))
    for answer, pair in zip(model.decision.answers(logits), AWKWARD_PAIRS, strict=True):
        expected = model.predict(*pair)["probabilities"]
        assert answer["probabilities"] == pytest.approx(expected, abs=1e-5)


def test_reading_the_measures_changes_no_decision(quora):
    predictor = PairPredictor.from_path(quora)
    model, before = predictor.model, predictor.decision
    ChooseThreshold("").on_start(SimpleNamespace(model=model))
    model.scoreboard.add(before, np.array([[0.0, 50], [0, 60]]), np.array([0, 1]))
    assert model.get_metrics(reset=True)["accuracy"] == 1  # under a threshold of 55
    assert model.decision == before
