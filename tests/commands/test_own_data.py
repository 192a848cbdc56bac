"""Each kind of target, from a user's file to its measures and its answers."""

import random

import pandas as pd
import pytest
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import f1_score, ndcg_score

import bimpm_runtime
from bimpm_allennlp import PairPredictor
from tests.support import CASES, allennlp, evaluate, metrics_of, train

WORDS = [f"word{n}" for n in range(30)]


def train_on(path, folder, epochs=1, **settings):
    files = {"train_data_path": path, "validation_data_path": None}
    return train("custom_words", folder / "run", trainer__num_epochs=epochs, **files, **settings)


def overlapping(count, label_of, seed=0):
    """The second text keeps 0 to 4 of the first's 4 words."""
    rng, rows = random.Random(seed), []
    for n in range(count):
        if n % 5 == 0:
            words = rng.sample(WORDS, 8)
        kept = n % 5
        rows.append(
            (" ".join(words[:4]), " ".join(words[:kept] + words[4 + kept :]), label_of(kept))
        )
    return rows


def written(path, rows, header="sentence1 sentence2 label"):
    pd.DataFrame(rows, columns=header.split()).to_csv(path, index=False)
    return path


def test_scores_are_learnt_and_given_on_the_files_scale(tmp_path):
    def score(kept):
        return 10.5 + 20 * kept

    archive = train_on(written(tmp_path / "a.csv", overlapping(500, score)), tmp_path, 3)
    assert "has scores from 10.5 to 90.5" in (tmp_path / "run/out.log").read_text()
    rows, predictor = overlapping(100, score, seed=1), PairPredictor.from_path(archive)
    given = [x["score"] for x in predictor.predict_many(row[:2] for row in rows)]
    gold, measures = (
        [x[2] for x in rows],
        evaluate(archive, written(tmp_path / "b.csv", rows), tmp_path),
    )
    assert measures["spearman"] == pytest.approx(spearmanr(given, gold)[0])
    assert measures["pearson"] == pytest.approx(pearsonr(given, gold)[0])
    assert measures["pearson"] > 0.9 and measures["mean_error"] < 10

    answer = predictor.predict(*rows[0][:2])
    assert predictor.rank(rows[0][0], [rows[0][1]]) == [pytest.approx({"index": 0, **answer})]
    assert f"Predicted score: {answer['score']:.2f}" in predictor.explain(*rows[0][:2]).to_html()
    allennlp("export", archive, tmp_path / "onnx")
    allennlp("ensemble", archive, archive, "--output", tmp_path / "joined.tar.gz")
    for other in (
        bimpm_runtime.load(tmp_path / "onnx"),
        PairPredictor.from_path(tmp_path / "joined.tar.gz"),
    ):
        assert other.predict(*rows[0][:2]) == pytest.approx(answer, abs=1e-3)


def test_soft_labels_are_learnt_as_probabilities(tmp_path):
    rows = overlapping(500, lambda kept: 0.3 + 0.1 * kept)
    predictor = PairPredictor.from_path(train_on(written(tmp_path / "a.csv", rows), tmp_path, 3))
    given = [x["probabilities"]["1"] for x in predictor.predict_many(x[:2] for x in rows)]
    assert pd.Series(given).groupby(lambda n: n % 5).mean().tolist() == pytest.approx(
        [0.3, 0.4, 0.5, 0.6, 0.7], abs=0.06
    )


@pytest.mark.parametrize("loss", ["pointwise", "listwise"])
def test_grades_are_ranked_and_measured_by_ndcg(loss, tmp_path):
    rows = overlapping(300, int)
    path = written(tmp_path / "a.csv", rows, "query document label")
    archive = train_on(path, tmp_path, 2, model__loss=loss, data_loader__keep_groups=True)
    assert metrics_of(archive)["validation_score"] == metrics_of(archive)["validation_ndcg"]
    given = [x["score"] for x in PairPredictor.from_path(archive).predict_many(x[:2] for x in rows)]
    expected = ndcg_score([range(5)] * 60, [given[n : n + 5] for n in range(0, 300, 5)])
    assert evaluate(archive, path, tmp_path)["ndcg"] == pytest.approx(expected)
    assert expected > 0.9


def test_with_few_positives_the_epoch_and_threshold_are_chosen_by_f1(tmp_path):
    rng = random.Random(0)  # Even the best pairs are more often wrong than right.
    rows = overlapping(2000, lambda kept: int(kept == 4 and rng.random() < 0.25))
    archive = train_on(written(tmp_path / "a.csv", rows), tmp_path)
    assert metrics_of(archive)["validation_score"] == metrics_of(archive)["validation_f1"]
    said = [
        int(x["label"]) for x in PairPredictor.from_path(archive).predict_many(x[:2] for x in rows)
    ]
    assert f1_score([x[2] for x in rows], said) > 0.25


@pytest.mark.parametrize(
    "name", ["triples.csv", "triples.jsonl", "positives_only.csv", "no_header_ranking.txt"]
)
def test_ranking_files_train_evaluate_and_predict_as_they_are(name, tmp_path):
    archive = train_on(CASES / name, tmp_path)
    assert evaluate(archive, CASES / name, tmp_path)["map"] > 0
    assert metrics_of(archive)["validation_score"] == metrics_of(archive)["validation_map"]
    rows = len((CASES / name).read_text().splitlines()) - name.endswith("csv")
    assert len(list(PairPredictor.from_path(archive).predict_file(CASES / name))) == rows


def test_a_later_file_may_spell_the_truth_otherwise(tmp_path):
    archive = train_on(CASES / "mixed_truth.csv", tmp_path)
    frame = pd.read_csv(CASES / "mixed_truth.csv", dtype=str)
    frame["label"] = frame["label"].map({"1": "yes", "TRUE": "y", "0": "no", "FALSE": "N"})
    frame.to_excel(tmp_path / "later.xlsx")
    measures = (
        evaluate(archive, x, tmp_path) for x in (CASES / "mixed_truth.csv", tmp_path / "later.xlsx")
    )
    assert next(measures) == next(measures)
