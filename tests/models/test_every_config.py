from collections import defaultdict
from dataclasses import replace
from functools import partial
from math import log
from statistics import fmean

import pytest
import torch
from allennlp.predictors import Predictor
from transformers import BertModel

import bimpm_runtime
from tests.support import (
    AWKWARD_PAIRS,
    ROOT,
    allennlp,
    config,
    in_plain_torch,
    measures_from_predictions,
    metrics_of,
    offline,
    probabilities,
    train,
    train_params,
    with_transformer,
)

CONFIGS = ROOT / "training_configs"
NAMES = sorted(str(x.relative_to(CONFIGS).with_suffix("")) for x in CONFIGS.rglob("*.jsonnet"))
NAMES.remove("quora_distributed")  # test_distributed.py runs it.
BASELINES = [name for name in NAMES if name.startswith("baselines/")]


def check_archive(archive):
    """It loads, takes one-word and empty sentences, and ignores the rest of the batch."""
    predictor = Predictor.from_path(archive, import_plugins=False)
    together = probabilities(predictor.predict_many(AWKWARD_PAIRS))
    alone = probabilities(predictor.predict(*pair) for pair in AWKWARD_PAIRS)
    assert together == pytest.approx(alone, abs=1e-5)
    assert together == pytest.approx(in_plain_torch(predictor, AWKWARD_PAIRS), abs=1e-5)
    assert sum(together) == pytest.approx(len(AWKWARD_PAIRS))
    assert len(set(together)) > len(predictor.model.labels)
    return predictor


def pointwise(pairs, results):
    return -fmean(log(y["probabilities"][x.label]) for x, y in zip(pairs, results, strict=True))


def listwise(pairs, results, slope):
    questions = defaultdict(list)
    for pair, result in zip(pairs, results, strict=True):
        odds = (result["probabilities"]["1"] / result["probabilities"]["0"]) ** (1 / slope)
        questions[pair.group].append((pair.label, odds))
    return -fmean(
        fmean(log(odds / sum(x for _, x in answers)) for label, odds in answers if label == "1")
        for answers in questions.values()
    )


@pytest.mark.parametrize("name", NAMES)
def test_every_shipped_config_trains_saves_predicts_and_exports(
    name, tmp_path, tiny_bert, monkeypatch
):
    # So that the check below is as tight on every processor. bfloat16 has a test of its own.
    monkeypatch.setattr("bimpm_allennlp.modules.pretrained.processor_has_bfloat16", lambda: False)
    archive = train_params(offline(config(name), tiny_bert), tmp_path)
    predictor = check_archive(archive)
    allennlp("export", archive, tmp_path / "exported")
    assert (tmp_path / "exported/weights.npz").exists() != (name in BASELINES)
    exported = bimpm_runtime.load(tmp_path / "exported").predict_many(AWKWARD_PAIRS)
    expected = in_plain_torch(predictor, AWKWARD_PAIRS)
    assert probabilities(exported) == pytest.approx(expected, abs=1e-5)
    # The loaded model has the loss that training measured, so nothing was lost on the way.
    reader, shipped = predictor.reader, config(name)
    pairs = list(reader.read_labelled_pairs(shipped["validation_data_path"]))
    results = predictor.predict_many(pair[:2] for pair in pairs)
    recipe = name.split("/")[0]
    if recipe in ("custom", "fast"):  # Training's loss is from before calibration.
        offsets = [0] * len(predictor.model.labels)
        predictor.model.decision = replace(predictor.decision, slope=1, offsets=offsets)
        results = predictor.predict_many(pair[:2] for pair in pairs)
    tolerance = 1e-3 if recipe == "custom" else 1e-5  # It trains on states in half precision.
    loss = pointwise
    if shipped["model"].get("loss", None) == "listwise":
        loss = partial(listwise, slope=predictor.model.decision.slope)
    assert loss(pairs, results) == pytest.approx(
        metrics_of(archive)["validation_loss"], abs=tolerance
    )


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize(("data", "measure"), [("snli", "accuracy"), ("wikiqa", "map")])
def test_baselines_run_on_the_other_tasks(name, data, measure, tmp_path):
    params = config(data)
    params["model"] = config(name)["model"].as_dict(quiet=True)
    predictor = check_archive(archive := train_params(params, tmp_path))
    expected = measures_from_predictions(predictor, config(data)["validation_data_path"])
    assert measure in expected
    assert {x: metrics_of(archive)[f"validation_{x}"] for x in expected} == expected


@pytest.mark.parametrize(
    ("encoder", "aggregator"),
    [
        (
            {"type": "gru", "hidden_size": 6, "bidirectional": True},
            {"type": "cnn", "num_filters": 4},
        ),
        ({"type": "pass_through"}, {"type": "lstm", "hidden_size": 5}),
    ],
)
def test_allennlps_encoders_fit_with_no_widths_given(encoder, aggregator, tmp_path):
    check_archive(train("quora", tmp_path, model__encoder=encoder, model__aggregator=aggregator))


@pytest.mark.parametrize("tuned", [False, True])
def test_a_transformer_is_frozen_or_tuned_by_config(tuned, tmp_path, tiny_bert):
    archive = train(
        "quora_minilm",
        tmp_path,
        model__embedder__token_embedders__tokens__train_parameters=tuned,
        **with_transformer(tiny_bert),
    )
    bert = check_archive(archive).model.embedder.token_embedder_tokens._matched_embedder
    before = BertModel.from_pretrained(tiny_bert).embeddings.word_embeddings.weight
    assert torch.equal(bert.transformer_model.embeddings.word_embeddings.weight, before) != tuned
