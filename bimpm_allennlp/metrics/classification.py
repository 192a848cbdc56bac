from typing import Optional

import numpy as np
from allennlp.training.metrics import Metric

from bimpm_allennlp.metrics.gather import from_every_process


class ClassificationMeasures(Metric):
    """`accuracy`, and the `f1` of the `positive` class if one is given."""

    def __init__(self, num_labels: int, positive: Optional[int]) -> None:
        self._positive = positive
        self._confusion = np.zeros((num_labels, num_labels), dtype=np.int64)

    def __call__(self, predicted: np.ndarray, gold: np.ndarray) -> None:  # type: ignore[override]
        np.add.at(self._confusion, (gold, predicted), 1)

    def get_metric(self, reset: bool = False) -> dict[str, float]:
        counts = np.sum(from_every_process(self._confusion), axis=0) if reset else self._confusion
        measures = {"accuracy": float(counts.trace() / max(counts.sum(), 1))}
        if (k := self._positive) is not None:
            measures["f1"] = float(2 * counts[k, k] / max(counts[k].sum() + counts[:, k].sum(), 1))
        if reset:
            self.reset()
        return measures

    def reset(self) -> None:
        self._confusion.fill(0)


def best_threshold(scores: np.ndarray, positive: np.ndarray, measure: str) -> float:
    """
    The t for which `scores > t` has the best "accuracy" or "f1". Of equals, the nearest to 0.

    It lies midway between two scores, so that rounding does not change a decision.
    """
    distinct = np.unique(scores).astype(np.float64)
    thresholds = np.append((distinct[1:] + distinct[:-1]) / 2, 0.0)
    hits, false_alarms = (
        len(side) - np.sort(side).searchsorted(thresholds, side="right")
        for side in (scores[positive], scores[~positive])
    )
    if measure == "f1":
        quality = hits / np.maximum(hits + false_alarms + positive.sum(), 1)
    else:
        quality = hits - false_alarms
    best = thresholds[quality == quality.max()]
    return float(best[np.abs(best).argmin()])
