from typing import Optional

import numpy as np

_RARE_OF_TWO = 0.25


def classification_measures(
    predicted: np.ndarray, gold: np.ndarray, positive: Optional[int]
) -> dict[str, float]:
    """`accuracy`, and the `f1` of the `positive` class if one is given."""
    measures = {"accuracy": float(np.mean(predicted == gold))}
    return measures if positive is None else {**measures, "f1": f1(predicted, gold, positive)}


def f1(predicted: np.ndarray, gold: np.ndarray, label: int) -> float:
    said, real = predicted == label, gold == label
    return float(2 * (said & real).sum() / max(said.sum() + real.sum(), 1))


def rare_classes(gold: np.ndarray, num_labels: int) -> list[int]:
    """Where there are any, a model that never gave them would still be accurate."""
    shares = np.bincount(gold, minlength=num_labels) / len(gold)
    limit = _RARE_OF_TWO if num_labels == 2 else _RARE_OF_TWO / num_labels
    return np.flatnonzero((shares > 0) & (shares < limit)).tolist()


def best_threshold(scores: np.ndarray, positive: np.ndarray, measure: str) -> float:
    """
    The t for which `scores > t` has the best "accuracy" or "f1". Of equals, the nearest to 0.
    `positive` says whether each pair is, or how likely it is to be.

    It lies midway between two scores, so that rounding does not change a decision.
    """
    distinct, order = np.unique(scores).astype(np.float64), np.argsort(scores)
    thresholds = np.append((distinct[1:] + distinct[:-1]) / 2, 0.0)
    below = scores[order].searchsorted(thresholds, side="right")
    hits = positive.sum() - np.append(0, positive[order].cumsum())[below]
    false_alarms = len(scores) - below - hits
    if measure == "f1":
        quality = hits / np.maximum(hits + false_alarms + positive.sum(), 1)
    else:
        quality = hits - false_alarms
    best = thresholds[quality == quality.max()]
    return float(best[np.abs(best).argmin()])


def thresholds_for_precision(scores: np.ndarray, positive: np.ndarray) -> list[float]:
    """For each precision from 1% to 100%, the lowest t at which `scores > t` has it, or NaN."""
    order = np.argsort(-scores)
    falling, precisions = scores[order], positive[order].cumsum() / np.arange(1, len(order) + 1)
    next_lower = np.append(falling[1:], falling[-1] - 1)
    cuts = (falling + next_lower) / 2
    reached = (cuts[(precisions >= n / 100) & (falling > next_lower)] for n in range(1, 101))
    return [float(x[-1]) if len(x) else np.nan for x in reached]


def calibration_bins(
    probabilities: np.ndarray, gold: np.ndarray
) -> tuple[list[tuple[float, float]], float]:
    """The likeliest label's probability and accuracy in each tenth, and their mean gap."""
    confidence, is_right = probabilities.max(1), probabilities.argmax(1) == gold
    tenths = (10 * confidence).astype(int).clip(max=9)
    bins = [tenths == tenth for tenth in np.unique(tenths)]
    error = sum(abs((confidence - is_right)[rows].sum()) for rows in bins) / len(gold)
    return [(float(confidence[x].mean()), float(is_right[x].mean())) for x in bins], float(error)
