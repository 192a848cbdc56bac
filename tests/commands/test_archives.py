import sys

import numpy as np
import pytest
from allennlp.predictors import Predictor
from scipy.special import expit, logit

from bimpm_allennlp.commands.main import main
from tests.support import (
    AWKWARD_PAIRS,
    FORMATS,
    SAMPLE,
    allennlp,
    evaluate,
    measures_from_predictions,
    probabilities,
    train,
)


def predictions(archive):
    return probabilities(Predictor.from_path(archive).predict_many(AWKWARD_PAIRS))


def test_an_ensemble_averages_its_members_and_stands_alone(tmp_path):
    members = [
        train("quora", tmp_path / "a", pytorch_seed=1),
        train("baselines/siamese_lstm", tmp_path / "b"),
    ]
    expected = np.mean([predictions(member) for member in members], axis=0)
    allennlp("ensemble", *members, "--output", joined := tmp_path / "joined.tar.gz")
    thresholds = [Predictor.from_path(member).decision.threshold for member in members]
    for member in members:
        member.unlink()
    assert predictions(joined) == pytest.approx(expected, abs=1e-6)
    predictor = Predictor.from_path(joined)
    assert predictor.decision.threshold == pytest.approx(logit(np.mean(expit(thresholds))))
    measured = evaluate(joined, FORMATS / "quora.tsv", tmp_path)
    expected_measures = measures_from_predictions(predictor, FORMATS / "quora.tsv")
    assert measured == {**measured, **expected_measures}
    score = predictor.rank(AWKWARD_PAIRS[0][0], [AWKWARD_PAIRS[0][1]])[0]["score"]
    assert score == pytest.approx(expected[1], abs=1e-6)
    assert len(predictor.explain("owls see", "the sea").alignment) == 2


@pytest.mark.parametrize(
    ("extra_row", "message"),
    [("0\towls\towls\tx\n", "labels or their order"), ("1\tÿ\tÿ\tx\n", "vocabulary 'characters'")],
)
def test_members_that_read_differently_are_refused_by_name(quora, tmp_path, extra_row, message):
    (file := tmp_path / "train.tsv").write_text((FORMATS / "quora.tsv").read_text() + extra_row)
    other = train("quora", tmp_path / "other", train_data_path=file)
    with pytest.raises(SystemExit, match=f"other/model.tar.gz: differs from .* in its {message}"):
        allennlp("ensemble", quora, other, "--output", tmp_path / "joined.tar.gz")


def test_init_writes_a_working_folder_and_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["bimpm-allennlp", "init", str(tmp_path)])
    main()
    assert (tmp_path / "fixtures/sample/dev.tsv").read_text() == (SAMPLE / "dev.tsv").read_text()
    monkeypatch.chdir(tmp_path)
    allennlp("train", "training_configs/demo.jsonnet", "-s", "run", "--dry-run")
    assert (tmp_path / "run/vocabulary/labels.txt").exists()
    (tmp_path / ".allennlp_plugins").write_text("mine")
    with pytest.raises(SystemExit, match="already exists"):
        main()
    assert (tmp_path / ".allennlp_plugins").read_text() == "mine"
