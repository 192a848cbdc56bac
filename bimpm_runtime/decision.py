import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, Optional

import numpy as np

from bimpm_runtime.errors import InputError


class Blend(NamedTuple):
    """
    Stands for the log-odds among the near misses that a search brings up, which are not like the
    labelled pairs: a line on the model's own log-odds and on the cosine. A match is above 0.
    """

    model: float
    cosine: float
    offset: float

    def of(self, log_odds: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        return self.model * log_odds + self.cosine * cosines + self.offset


@dataclass(frozen=True)
class Decision:
    """How a model's logits, (pairs, labels), become answers."""

    labels: Sequence[str]
    positive: Optional[int]  # the label that means a match, if that is known
    # Calibration: the probabilities are the softmax of `slope * logits + offsets`.
    slope: float
    offsets: Sequence[float]
    # With two labels, the calibrated log-odds of label 1 above which a pair gets it.
    threshold: float = 0.0
    # For a number: the probability of a match places it between these two.
    scale: Optional[Sequence[float]] = None
    # A label, then the log-odds above which it had each precision from 1% to 100% in validation.
    cuts: Sequence[float] = ()
    blend: Sequence[float] = ()  # the numbers of a `Blend`, if training fitted one

    @property
    def focus(self) -> int:
        """Two unfamiliar labels still get an F1 and a threshold: those of the rarer one."""
        return 1 if self.positive is None else self.positive

    def require_positive(self) -> int:
        if self.positive is None:
            raise InputError(
                f"ranking needs to know which of {self.labels[:20]} means a match: add "
                """-o '{"model.positive_label": "LABEL"}', or in Python the same as `overrides`"""
            )
        return self.positive

    def as_asked(self, threshold: Optional[float], precision: Optional[float]) -> "Decision":
        """With a user's threshold on the probability of a match, or the one for a precision."""
        if (wanted := precision if threshold is None else threshold) is None:
            return self
        if len(self.labels) > 2 or self.scale is not None or None not in (threshold, precision):
            raise InputError("give a threshold or a precision, and only for a model of two classes")
        if not 0 < wanted < 1:
            raise InputError(f"a threshold or a precision is between 0 and 1, not {wanted}")
        if threshold is not None:
            log_odds = math.log(threshold / (1 - threshold))
        elif not self.cuts or self.cuts[0] != self.focus:
            raise InputError(
                "this model's precision was not measured in training: give a threshold"
            )
        elif math.isnan(log_odds := self.cuts[math.ceil(round(100 * wanted, 6))]):
            raise InputError(f"no threshold gave a precision of {wanted} on the validation data")
        # What was asked is of the model's own probability, so an index must go by that too.
        return replace(self, threshold=log_odds if self.focus == 1 else -log_odds, blend=())

    def calibrated(self, logits: np.ndarray) -> np.ndarray:
        return self.slope * logits.astype(np.float64) + self.offsets

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        calibrated = self.calibrated(logits)
        return np.exp(calibrated - np.logaddexp.reduce(calibrated, axis=1, keepdims=True))

    def log_odds(self, logits: np.ndarray, label: int) -> np.ndarray:
        """To rank on. Probabilities would saturate into ties."""
        calibrated = self.calibrated(logits)
        return calibrated[:, label] - np.logaddexp.reduce(np.delete(calibrated, label, 1), axis=1)

    def choose(self, logits: np.ndarray) -> np.ndarray:
        if len(self.labels) > 2:
            return self.calibrated(logits).argmax(1)
        return (self.log_odds(logits, 1) > self.threshold).astype(int)

    def scores(self, logits: np.ndarray) -> np.ndarray:
        """The probability of a match, on the training file's scale if it had one."""
        low, high = self.scale or (0, 1)
        return low + (high - low) * self.probabilities(logits)[:, self.focus]

    def score_at(self, log_odds: float) -> float:
        low, high = self.scale or (0, 1)
        return low + (high - low) * math.exp(-np.logaddexp(0, -log_odds))

    def cut_at(self, score: Optional[float]) -> Optional[float]:
        """The log-odds of a user's threshold on the score. `None` leaves it to the model."""
        low, high = self.scale or (0, 1)
        if score is None and self.scale is None:
            return None
        if not (isinstance(score, Real) and low < score < high):
            problem = "this model gives scores, so give" if score is None else f"{score!r} is not"
            raise InputError(f"{problem} a threshold above {low:g} and below {high:g}")
        return math.log((score - low) / (high - score))

    def in_a_collection(
        self, logits: np.ndarray, cosines: Optional[np.ndarray], cut: Optional[float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's log-odds, and whether it is a match."""
        log_odds, is_match = self.log_odds(logits, self.focus), self.choose(logits) == self.focus
        if self.blend and cosines is not None:
            log_odds = Blend(*self.blend).of(log_odds, cosines)
            is_match &= log_odds > 0
        return log_odds, is_match if cut is None else log_odds > cut

    def answers(self, logits: np.ndarray) -> list[dict[str, Any]]:
        if self.scale is not None:
            return [{"score": score} for score in self.scores(logits).tolist()]
        rows = zip(self.choose(logits).tolist(), self.probabilities(logits).tolist(), strict=True)
        return [
            {"label": self.labels[label], "probabilities": dict(zip(self.labels, row, strict=True))}
            for label, row in rows
        ]
