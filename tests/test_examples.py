import inspect
import runpy
import sys

import pytest
from allennlp.common import Registrable

from tests.support import ROOT, allennlp, metrics_of


def test_the_matcher_learns_inside_a_plain_module():
    assert runpy.run_path("examples/plain_torch.py", run_name="__main__")["accuracy"] > 0.95


def test_a_users_own_model_and_strategy_learn(tmp_path):
    config = "examples/own_model.jsonnet"
    allennlp("train", config, "-s", tmp_path, "--include-package", "examples.own_model")
    assert metrics_of(tmp_path / "model.tar.gz")["validation_accuracy"] > 0.75


def test_the_reference_lists_every_registered_name_and_setting():
    page = (ROOT / "docs/reference.md").read_text()
    supplied = {"self", "vocab", "kwargs", "reader", "data_path", "model", "dataset_reader"}
    ours = [
        (name, part)
        for registered in Registrable._registry.values()
        for name, (part, _) in registered.items()
        if part.__module__.startswith("bimpm_allennlp")
    ]
    assert len(ours) > 20
    for name, part in ours:
        settings = inspect.signature(part.__init__).parameters if "__init__" in vars(part) else ()
        assert not [x for x in {name, *settings} - supplied if f"`{x}`" not in page], name


def test_a_missing_allennlp_gives_the_line_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "allennlp", None)
    with pytest.raises(ImportError, match=r"pip install --no-deps allennlp==2\.10\.1"):
        runpy.run_path("bimpm_allennlp/__init__.py")
