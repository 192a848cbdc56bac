from statistics import fmean

import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

from bimpm_allennlp import RankingMeasures
from bimpm_allennlp.metrics.classification import (
    best_threshold,
    calibration_bins,
    classification_measures,
)
from bimpm_allennlp.metrics.ranking import Judgement
from bimpm_allennlp.metrics.scoreboard import Scores
from bimpm_allennlp.training.decisions import calibrate, with_temperature, with_threshold
from bimpm_runtime.decision import Decision

SCORES = st.sampled_from([-2.0, -0.5, 0.25, 0.5, 30.0, 31.0])
SCORED, GRADED = st.tuples(SCORES, st.booleans()), st.tuples(SCORES, st.integers(0, 3))


def trec_eval(qrels, run):
    names = {"map": "map", "mrr": "recip_rank", "ndcg": "ndcg"}
    results = pytrec_eval.RelevanceEvaluator(qrels, set(names.values())).evaluate(run).values()
    return {ours: fmean(x[theirs] for x in results) for ours, theirs in names.items()}


@given(st.lists(st.lists(GRADED, min_size=1, max_size=12), min_size=1, max_size=5), st.randoms())
def test_ranking_equals_trec_eval_in_any_order_and_any_batches(questions, rng):
    judged = [
        Judgement(str(q), str(c), *scored)
        for q, candidates in enumerate(questions)
        for c, scored in enumerate(candidates)
    ]
    qrels, run = {}, {}
    for x in judged:
        qrels.setdefault(x.question, {})[x.candidate] = int(x.relevant)
        run.setdefault(x.question, {})[x.candidate] = x.score
    rng.shuffle(judged)
    measures, cut = RankingMeasures(), rng.randrange(len(judged))
    measures(judged[:cut])
    measures(judged[cut:])
    assert measures.get_metric(reset=True) == pytest.approx(trec_eval(qrels, run))


@given(
    st.lists(st.tuples(st.sampled_from(["q 1", "q2"]), st.sampled_from("ab"), GRADED), min_size=1)
)
def test_trec_eval_gives_the_same_figures_on_the_written_files(tmp_path_factory, rows):
    stem = tmp_path_factory.getbasetemp() / "trec" / "test"
    measures = RankingMeasures(str(stem))
    measures(Judgement(q, candidate, *scored, "an id") for q, candidate, scored in rows)
    ours = measures.get_metric(reset=True)
    with open(f"{stem}.qrels") as qrels, open(f"{stem}.run") as run:
        theirs = trec_eval(pytrec_eval.parse_qrel(qrels), pytrec_eval.parse_run(run))
    assert ours == pytest.approx(theirs)


def test_classification_equals_scikit_learn():
    gold, predicted = np.random.default_rng(0).integers(2, size=(2, 101))
    assert classification_measures(predicted, gold, positive=0) == pytest.approx(
        {"accuracy": accuracy_score(gold, predicted), "f1": f1_score(gold, predicted, pos_label=0)}
    )


@given(st.lists(SCORED, min_size=1), st.sampled_from(["accuracy", "f1"]))
def test_no_threshold_between_the_scores_is_better(rows, measure):
    scores, gold = map(np.array, zip(*rows, strict=True))

    def quality(threshold):
        hits, wrong = ((scores > threshold) & gold).sum(), ((scores > threshold) != gold).sum()
        return -wrong if measure == "accuracy" else 2 * hits / max(2 * hits + wrong, 1)

    best = quality(best_threshold(scores, gold, measure))
    assert all(quality(t) <= best + 1e-12 for t in [0, *np.unique(scores)[:-1]])


@pytest.mark.parametrize("labels", ["ab", "abc"])
def test_calibration_undoes_a_known_excess_of_confidence(labels):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, len(labels)))
    targets = (logits + rng.gumbel(size=logits.shape)).argmax(1)  # a draw from their softmax
    decision = Decision(labels, 1, 1, [0] * len(labels))
    scores = Scores(4 * logits, targets, False, False)
    if len(labels) == 2:
        fitted = calibrate(decision, scores, np.eye(2)[targets])
    else:
        fitted = with_temperature(decision, scores)
    true, too_sure = decision.probabilities(logits), decision.probabilities(4 * logits)
    assert np.abs(fitted.probabilities(4 * logits) - true).max() < 0.02
    assert calibration_bins(true, targets)[1] < 0.02 < 0.1 < calibration_bins(too_sure, targets)[1]


@pytest.mark.parametrize("offset", [0, -3])
def test_on_few_pairs_the_calibrated_threshold_moves_less_than_the_best_one(offset):
    decision, found = Decision(["0", "1"], 1, 1.0, [0.0, 0.0]), []
    for rng in map(np.random.default_rng, range(100)):
        log_odds = rng.normal(offset, 2, 60)
        gold = (rng.logistic(size=60) < log_odds).astype(int)
        scores = Scores(np.stack([0 * log_odds, log_odds], axis=1), gold, False, False)
        fitted = calibrate(decision, scores, np.eye(2)[gold], pull=4)
        steady = with_threshold(fitted, scores, is_calibrated=True)
        in_raw_terms = (steady.threshold - steady.offsets[1]) / steady.slope
        found.append((in_raw_terms, with_threshold(decision, scores).threshold))
    steady, best = np.std(found, axis=0)
    assert steady < 0.6 * best
