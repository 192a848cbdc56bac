"""Fits a model's `Decision` after each epoch, so that it is saved with that epoch's weights."""

from dataclasses import replace
from typing import Any

import numpy as np
from allennlp.training import GradientDescentTrainer, TrainerCallback
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax

from bimpm_allennlp.metrics.classification import (
    best_threshold,
    rare_classes,
    thresholds_for_precision,
)
from bimpm_allennlp.metrics.scoreboard import Scores
from bimpm_allennlp.models.pair_classifier import PairClassifier
from bimpm_runtime.decision import Decision

_FEWEST_SCORES = 30
_PULL = 4.0  # as of a normal prior with a deviation of 0.5, on the slope and on the offset
_LEAST_SLOPE = 1e-3  # Above zero, so that calibration changes no ranking.


class Calibrate(TrainerCallback):
    """Turns the scores of a loss that fixes only their order into probabilities."""

    _model: PairClassifier

    def __init__(self, serialization_dir: str, always_calibrate: bool = False) -> None:
        """A model that has learnt its training pairs by heart is too sure under any loss."""
        super().__init__(serialization_dir)
        self._always = always_calibrate

    def on_start(self, trainer: GradientDescentTrainer, *_: Any, **__: Any) -> None:
        self._model = trainer.model  # type: ignore[assignment]
        self._model.scoreboard.refit = self.fit

    def on_epoch(self, *_: Any, **__: Any) -> None:
        if (scores := self._model.scoreboard.last) is not None:
            self._model.decision = self.fit(self._model.decision, scores)

    def on_end(self, *_: Any, **__: Any) -> None:
        self._model.scoreboard.refit = None

    def fit(self, decision: Decision, scores: Scores) -> Decision:
        has_classes = self._model.target == "classes"
        if self._model.loss.gives_probabilities:
            # Scores choose their epoch by order alone, which may be before their level is learnt.
            has_scores = decision.scale is not None and len(scores.targets) >= _FEWEST_SCORES
            if not (has_scores or (self._always and has_classes)) or scores.from_training:
                return decision
            if len(decision.labels) > 2:
                return with_temperature(decision, scores)
        pull = _PULL if has_classes and self._model.loss.gives_probabilities else 0.0
        return calibrate(decision, scores, self._model.shares_of(scores.targets), pull)


@TrainerCallback.register("bimpm_threshold")
class ChooseThreshold(Calibrate):
    """
    Has each validation pass choose a two-class model's threshold. Any other evaluation, a test
    set's included, leaves it alone.

    Registered as a `TrainerCallback` named "bimpm_threshold".
    """

    def fit(self, decision: Decision, scores: Scores) -> Decision:
        decision = super().fit(decision, scores)
        if scores.from_training or len(decision.labels) > 2 or self._model.target != "classes":
            return decision
        return with_threshold(decision, scores, is_calibrated=self._always)


def with_threshold(decision: Decision, scores: Scores, is_calibrated: bool = False) -> Decision:
    """Calibrated probabilities stand in for the labels, so that no few pairs can swing it."""
    of_a_match = decision.log_odds(scores.logits, decision.focus)
    cuts = thresholds_for_precision(of_a_match, scores.targets == decision.focus)
    # Never giving a rare label would be accurate but useless, and right answers are rare.
    rare = [decision.focus] if scores.has_choices else rare_classes(scores.targets, 2)
    label = rare[0] if rare else decision.focus
    log_odds, gold = decision.log_odds(scores.logits, label), scores.targets == label
    threshold = best_threshold(
        log_odds, expit(log_odds) if is_calibrated else gold, "f1" if rare else "accuracy"
    )
    return replace(
        decision, threshold=threshold if label == 1 else -threshold, cuts=(decision.focus, *cuts)
    )


def with_temperature(decision: Decision, scores: Scores) -> Decision:
    """One factor on every logit, which changes no label."""
    count, logits = len(scores.targets), scores.logits.astype(np.float64)
    targets = (np.eye(len(decision.labels))[scores.targets] * count + 1) / (count + logits.shape[1])

    def cross_entropy(slope: float) -> float:
        return -np.sum(targets * log_softmax(slope * logits, axis=1)) / count

    best = minimize_scalar(cross_entropy, bounds=(_LEAST_SLOPE, 10), method="bounded")
    return replace(decision, slope=float(best.x), offsets=[0.0] * len(decision.labels))


def calibrate(decision: Decision, scores: Scores, shares: np.ndarray, pull: float = 0) -> Decision:
    """
    Platt scaling of the log-odds of a match, with his smoothed targets. `pull` draws it toward
    the model's own probabilities, which a few validation pairs should not overrule.
    """
    raw = replace(decision, slope=1.0, offsets=[0.0] * len(decision.labels))
    log_odds, matches = raw.log_odds(scores.logits, raw.focus), shares[:, raw.focus]
    low, high = 1 / ((1 - matches).sum() + 2), 1 - 1 / (matches.sum() + 2)
    targets = low + (high - low) * matches
    features = np.stack([log_odds - log_odds.mean(), np.ones_like(log_odds)], axis=1)

    def cross_entropy(line: np.ndarray) -> tuple[float, np.ndarray]:
        fitted, change = features @ line, line - [1, log_odds.mean()]
        loss = np.sum(np.logaddexp(0, fitted) - targets * fitted) + pull * change @ change / 2
        gradient = (expit(fitted) - targets) @ features + pull * change
        return loss / len(targets), gradient / len(targets)

    # Among more than two labels, only a shift keeps the order of the log-odds.
    slopes = (_LEAST_SLOPE, None) if len(raw.labels) == 2 else (1, 1)
    slope, centre = minimize(cross_entropy, [1, 0], jac=True, bounds=[slopes, (None, None)]).x
    offsets = np.eye(len(raw.labels))[raw.focus] * (centre - slope * log_odds.mean())
    return replace(decision, slope=float(slope), offsets=offsets.tolist())
