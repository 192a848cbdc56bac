from collections.abc import Mapping, Sequence
from typing import Any, Optional

import numpy as np

from bimpm_allennlp.metrics.classification import ClassificationMeasures, best_threshold
from bimpm_allennlp.metrics.gather import from_every_process
from bimpm_allennlp.metrics.ranking import Judgement, RankingMeasures


class Scoreboard:
    """Every measure of a pair classifier. `score` is the one to choose the best epoch by."""

    def __init__(self, num_labels: int, positive: int, trec_files: Optional[str]) -> None:
        self._positive = positive
        self._classification = ClassificationMeasures(
            num_labels, positive if num_labels == 2 else None
        )
        self._ranking = RankingMeasures(trec_files)
        self._undecided: list[tuple[float, int]] = []

    def add_decisions(self, predicted: np.ndarray, gold: np.ndarray) -> None:
        self._classification(predicted, gold)

    def add_undecided(self, margins: np.ndarray, gold: np.ndarray) -> None:
        """Two-class pairs whose decision waits for the threshold that they will help to choose."""
        self._undecided.extend(zip(margins.tolist(), gold.tolist(), strict=True))

    def add_candidates(
        self, margins: np.ndarray, gold: np.ndarray, metadata: Sequence[Mapping[str, Any]]
    ) -> None:
        self._ranking(
            Judgement(x["group"], x["candidate"], margin, label == self._positive, x.get("id"))
            for x, margin, label in zip(metadata, margins.tolist(), gold.tolist(), strict=True)
            if "group" in x
        )

    def so_far(self) -> dict[str, float]:
        return {} if self._undecided else self._classification.get_metric()

    def close(self) -> tuple[dict[str, float], Optional[float]]:
        """The final measures, and the best threshold if any pairs were undecided."""
        ranking = self._ranking.get_metric(reset=True)
        ranks = self._ranking.had_choices
        threshold = None
        everyone = [pair for part in from_every_process(self._undecided) for pair in part]
        if everyone:
            margins, gold = np.array(everyone).T
            # Right answers are rare, and rejecting every candidate would be accurate but useless.
            threshold = best_threshold(
                margins, gold == self._positive, "f1" if ranks else "accuracy"
            )
            margins, gold = np.array(self._undecided).reshape(-1, 2).T
            predicted = np.where(margins > threshold, self._positive, 1 - self._positive)
            self._classification(predicted, gold.astype(int))
        self._undecided = []
        measures = {**self._classification.get_metric(reset=True), **ranking}
        return {**measures, "score": measures["map" if ranks else "accuracy"]}, threshold
