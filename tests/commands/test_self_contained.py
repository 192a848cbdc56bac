"""An archive needs no other archive, no vector file and no transformer."""

import shutil

import pytest
from allennlp.common import cached_transformers
from allennlp.predictors import Predictor

from bimpm_allennlp import InputError, PairPredictor
from tests.support import (
    AWKWARD_PAIRS,
    FORMATS,
    VECTORS,
    allennlp,
    config,
    offline,
    probabilities,
    train,
    train_params,
)


def predictions(archive):
    predictor = Predictor.from_path(archive, import_plugins=False)
    assert isinstance(predictor, PairPredictor)
    return probabilities(predictor.predict_many(AWKWARD_PAIRS))


@pytest.mark.parametrize("way", ["from_archive", "initializer"])
def test_a_second_model_needs_neither_the_first_nor_the_vectors(way, tmp_path):
    vectors = shutil.copy(VECTORS, tmp_path)
    first = train("quora", tmp_path / "first", model__embedder__pretrained_file=vectors)
    expected = predictions(first)
    params = config("quora", train_data_path=FORMATS / "pairs.csv", trainer__optimizer__lr=0)
    if way == "from_archive":
        params["model"] = {"type": "from_archive", "archive_file": str(first)}
    else:
        rule = {"type": "pretrained", "weights_file_path": str(first)}
        params["model"]["initializer"] = {"regexes": [[".*", rule]]}
        params["model"]["embedder"]["pretrained_file"] = None
    (tmp_path / "vectors.txt").unlink()
    second = train_params(params, tmp_path / "second")
    shutil.rmtree(first.parent)
    assert predictions(second) == pytest.approx(expected, abs=1e-6)


def test_from_archive_refuses_a_new_label(quora, tmp_path):
    params = config("snli")
    params["model"] = {"type": "from_archive", "archive_file": str(quora)}
    with pytest.raises(InputError, match="line 1: the label 'entailment' is not among"):
        train_params(params, tmp_path)


@pytest.mark.parametrize("name", ["quora_minilm", "transformer/wikiqa_with_matcher"])
def test_an_archive_and_its_ensemble_carry_their_transformer(name, tiny_bert, tmp_path):
    bert = shutil.copytree(tiny_bert, tmp_path / "bert")
    archive = train_params(offline(config(name), bert), tmp_path / "run")
    expected = predictions(archive)
    shutil.rmtree(bert)
    cached_transformers._clear_caches()
    again = offline(config(name, trainer__optimizer={"type": "sgd", "lr": 0}), bert)
    again["model"] = {"type": "from_archive", "archive_file": str(archive)}
    continued = train_params(again, tmp_path / "continued")
    assert predictions(continued) == pytest.approx(expected, abs=1e-5)
    allennlp("ensemble", archive, archive, "--output", tmp_path / "joined.tar.gz")
    stored = PairPredictor.from_path(archive).reader.token_indexers["tokens"]
    shutil.rmtree(stored._tokenizer.name_or_path)
    cached_transformers._clear_caches()
    assert predictions(tmp_path / "joined.tar.gz") == pytest.approx(expected, abs=1e-5)
    assert predictions(archive) == expected
