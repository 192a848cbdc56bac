"""A model beside simple baselines, by one measure, with intervals."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from more_itertools import map_reduce
from sklearn.linear_model import LogisticRegression

from bimpm_allennlp.metrics.classification import f1, rare_classes
from bimpm_allennlp.metrics.ranking import Judgement, RankingMeasures
from bimpm_allennlp.metrics.scoreboard import Scores, measure_pairs, name_of_score
from bimpm_allennlp.training.decisions import with_threshold
from bimpm_runtime.decision import Decision

MODEL = "This model"
FEWEST_UNITS = 10  # Resampling fewer pairs or questions says nothing of others.
_RESAMPLES = 300
Measure = Callable[[np.ndarray], float]  # of a sample of the pairs, or of the questions


class Standing(NamedTuple):
    name: str
    value: float
    low: float  # This and the next are the ends of a 95% interval.
    high: float
    is_beaten: bool  # whether the model does better in at least 95% of the resamples


def compare(
    decision: Decision,
    target: str,
    scores: Scores,
    similarities: Mapping[str, np.ndarray],
    groups: Sequence[str],
) -> tuple[str, list[Standing]]:
    """The measure's name, and the model's standing before those of the baselines."""
    name = name_of_score(target, len(decision.labels), scores)
    if scores.has_choices:
        grades = scores.targets == decision.focus if target == "classes" else scores.targets + 0.5
        by_chance = np.random.default_rng(0).random(len(grades))
        orders = {
            MODEL: decision.log_odds(scores.logits, decision.focus),
            "A random order": by_chance,
        }
        measures = {
            system: _of_questions(name, order, grades.astype(int), groups)
            for system, order in {**orders, **similarities}.items()
        }
        return name, _standings(measures, len(set(groups)))
    measures = {MODEL: _of_pairs(name, decision, target, scores)}
    constant = "The commonest class" if target == "classes" else "One number for all"
    for system, similarity in {constant: np.zeros(len(scores.targets)), **similarities}.items():
        line, fitted = _fit_line(decision, target, scores, similarity)
        measures[system] = _of_pairs(name, line, target, fitted)
    return name, _standings(measures, len(scores.targets))


def _fit_line(
    decision: Decision, target: str, scores: Scores, similarity: np.ndarray
) -> tuple[Decision, Scores]:
    """Fitted to this very file, which can only flatter the baseline."""
    count = len(decision.labels)
    decision = replace(decision, slope=1.0, offsets=[0.0] * count, threshold=0.0)
    gold, weights, features = scores.targets, None, similarity[:, None]
    if target != "classes":  # A number is so much of a match, and so much of none.
        low, high = decision.scale or (0, 1)
        share = ((gold - low) / (high - low)).clip(0, 1)
        gold = np.repeat([decision.focus, 1 - decision.focus], len(share))
        weights, features = np.concatenate([share, 1 - share]), np.tile(features, (2, 1))
    logits = np.full((len(similarity), count), -30.0)
    if len(present := np.unique(gold)) == 1:
        logits[:, present] = 0
    else:
        line = LogisticRegression(alpha=1e-4).fit(features, gold, weights)
        logits[:, present] = np.log(line.predict_proba(similarity[:, None]) + 1e-12)
    scores = scores._replace(logits=logits)
    has_threshold = target == "classes" and count == 2
    return with_threshold(decision, scores) if has_threshold else decision, scores


def _of_pairs(name: str, decision: Decision, target: str, scores: Scores) -> Measure:
    def measure(rows: np.ndarray) -> float:
        if name == "rare_f1":  # The file's rare class, even in a resample that lacks it.
            (rare,) = rare_classes(scores.targets, 2)
            return f1(decision.choose(scores.logits[rows]), scores.targets[rows], rare)
        return measure_pairs(decision, target, scores.logits[rows], scores.targets[rows])[name]

    return measure


def _of_questions(
    name: str, order: np.ndarray, grades: np.ndarray, groups: Sequence[str]
) -> Measure:
    # Ties go by chance, since files often list right answers first.
    names = np.random.default_rng(1).permutation(len(order)).astype(str).tolist()
    judged = map(Judgement, groups, names, order.tolist(), grades.tolist())
    values = []
    for candidates in map_reduce(judged, lambda x: x.question).values():
        (ranking := RankingMeasures())(candidates)
        values.append(ranking.get_metric(reset=True)[name])
    by_question = np.array(values)
    return lambda questions: float(by_question[questions].mean())


def _standings(measures: Mapping[str, Measure], units: int) -> list[Standing]:
    """Every system meets the same resamples, so their differences are paired."""
    values = [measure(np.arange(units)) for measure in measures.values()]
    if units < FEWEST_UNITS:
        return [
            Standing(name, x, min(x, 0), 1, False) for name, x in zip(measures, values, strict=True)
        ]
    rng = np.random.default_rng(0)
    samples = (rng.integers(units, size=units) for _ in range(_RESAMPLES))
    drawn = np.array([[measure(sample) for measure in measures.values()] for sample in samples])
    lows, highs = np.quantile(drawn, [0.025, 0.975], axis=0).tolist()
    # With no mistake in the file, no resample has one. The rule of three allows for them.
    lows = [max(0, 1 - 3 / units) if low == 1 else low for low in lows]
    are_beaten = ((drawn[:, :1] > drawn).mean(0) >= 0.95).tolist()
    return list(map(Standing, measures, values, lows, highs, are_beaten))
