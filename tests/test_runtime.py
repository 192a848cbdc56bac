import subprocess
import sys
from types import SimpleNamespace

import numpy as np

from bimpm_allennlp import ChooseThreshold, PairPredictor


def test_importing_the_runtime_loads_neither_torch_nor_allennlp():
    script = """
import importlib, pkgutil, sys, bimpm_runtime
for module in pkgutil.walk_packages(bimpm_runtime.__path__, "bimpm_runtime."):
    importlib.import_module(module.name)
print(sorted({"torch", "allennlp", "bimpm_allennlp", "numba"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['numba']\n"


def test_reading_the_measures_changes_no_decision(quora):
    predictor = PairPredictor.from_path(quora)
    model, before = predictor.model, predictor.decision
    ChooseThreshold("").on_start(SimpleNamespace(model=model))
    model.scoreboard.add(before, np.array([[0.0, 50], [0, 60]]), np.array([0, 1]))
    assert model.get_metrics(reset=True)["accuracy"] == 1  # under a threshold of 55
    assert model.decision == before
