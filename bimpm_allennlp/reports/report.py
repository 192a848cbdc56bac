import json
import sys
from collections.abc import Iterator, Sequence
from itertools import count, islice, takewhile
from pathlib import Path
from typing import Optional

import numpy as np
from jinja2 import Environment, PackageLoader
from more_itertools import consume
from scipy.special import expit

from bimpm_allennlp.data.readers.pair_reader import DataPath, file_of
from bimpm_allennlp.metrics.classification import calibration_bins
from bimpm_allennlp.metrics.scoreboard import Scores
from bimpm_allennlp.models.from_cosine import BiMPMFromCosine
from bimpm_allennlp.predictors.pair_predictor import PairPredictor
from bimpm_allennlp.reports.comparison import FEWEST_UNITS, compare
from bimpm_runtime.pairs import Pair, Words
from bimpm_runtime.workers import in_order

_MISTAKES_SHOWN = 20
_NAMES = {
    "accuracy": "accuracy",
    "rare_f1": "F1 on the rare class",
    "mean_f1": "mean F1 of the classes",
    "spearman": "Spearman correlation",
    "closeness": "closeness (1 less the mean squared error)",
    "map": "mean average precision",
    "ndcg": "nDCG",
}


class Report:
    """`run` is the folder of a training that validated on this very file."""

    def __init__(self, predictor: PairPredictor, data: DataPath, run: Optional[Path] = None):
        self.path, self.run, self.decision = file_of(data), run, predictor.decision
        self.target = predictor.model.target
        reader = predictor.reader
        self.pairs = list(islice(reader.read_labelled_pairs(data), reader.max_instances))
        split = [predictor.split_pair(pair, self.path) for pair in self.pairs]
        self.logits, similarities = _score(predictor, split)
        index_of: dict = {label: n for n, label in enumerate(self.decision.labels)}
        self.gold = np.array([index_of.get(pair.label, pair.label) for pair in self.pairs])
        groups = [pair.group for pair in self.pairs if pair.group is not None]
        ranks = self.target != "scores" and len(groups) > len(set(groups))
        scores = Scores(self.logits, self.gold, ranks, from_training=False)
        name, self.standings = compare(self.decision, self.target, scores, similarities, groups)
        self.measure = _NAMES[name]
        self.units = (len(set(groups)), "questions") if ranks else (len(self.pairs), "pairs")

    def summary(self) -> list[str]:
        (model, *baselines), decision = self.standings, self.decision
        lines = [
            f"On {self.units[0]:,} {self.units[1]} from {self.path}, the model's {self.measure} is "
            f"{model.value:.3f} (95% interval {model.low:.3f} to {model.high:.3f}).",
            "For comparison: "
            + "; ".join(f"{x.name.lower()} {x.value:.3f}" for x in baselines)
            + ".",
        ]
        if self.units[0] < FEWEST_UNITS:
            lines.append(f"That is too few {self.units[1]} to tell how good the model is.")
        elif rivals := [x.name.lower() for x in baselines if not x.is_beaten]:
            lines.append(f"These pairs do not show that it is better than {' or '.join(rivals)}.")
        else:
            lines.append("It is clearly better than each of those.")
        if (threshold := self.threshold()) is not None:
            label = decision.labels[decision.focus]
            lines.append(f"It answers {label!r} when that has a probability above {threshold:.2f}.")
        if self.run:
            lines.append("These pairs also chose its epoch, so on new ones expect a little less.")
        return lines

    def publish(self, page: Path) -> None:
        """Writes the page and prints the summary, whatever characters they hold."""
        content = self.to_html().encode(errors="replace")
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_bytes(content)
        lines = "\n".join(["", *self.summary(), f"{page} has more."])
        encoding = sys.stdout.encoding or "utf-8"
        print(lines.encode(encoding, "backslashreplace").decode(encoding))

    def to_html(self) -> str:
        templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
        return templates.get_template("report.html").render(report=self)

    def threshold(self) -> Optional[float]:
        if self.target != "classes" or len(self.decision.labels) > 2:
            return None
        return float(expit(self.decision.threshold * (1 if self.decision.focus else -1)))

    def precision_and_recall(self) -> dict[str, list[tuple[float, float]]]:
        scores, is_match = self.decision.scores(self.logits), self.gold == self.decision.focus
        said = {cut: scores > cut for cut in np.linspace(0, 1, 101).tolist()}
        return {
            "precision": [(cut, is_match[x].mean()) for cut, x in said.items() if x.any()],
            "recall": [(cut, x[is_match].mean()) for cut, x in said.items() if is_match.any()],
        }

    def confusion(self) -> list[list[int]]:
        counts = np.zeros((len(self.decision.labels),) * 2, int)
        np.add.at(counts, (self.gold, self.decision.choose(self.logits)), 1)
        return counts.tolist()

    def calibration(self) -> tuple[list[tuple[float, float]], float]:
        return calibration_bins(self.decision.probabilities(self.logits), self.gold)

    def learning_curves(self) -> dict[str, list[tuple[int, float]]]:
        files = (Path(self.run or "", f"metrics_epoch_{epoch}.json") for epoch in count())
        epochs = [json.loads(x.read_text()) for x in takewhile(Path.exists, files) if self.run]
        return {
            part: [(n, x[f"{part}_loss"]) for n, x in enumerate(epochs, start=1)]
            for part in ("training", "validation")
            if epochs
        }

    def mistakes(self) -> Iterator[tuple[Pair[str], str]]:
        """The worst first, each with the model's answer."""
        answers = self.decision.answers(self.logits)
        if self.target == "classes":
            is_wrong = self.decision.choose(self.logits) != self.gold
            chances = self.decision.probabilities(self.logits)
            errors = is_wrong * (1 - chances[np.arange(len(chances)), self.gold])
            said = [f"{x['label']} ({x['probabilities'][x['label']]:.0%})" for x in answers]
        else:
            errors = np.abs((scores := self.decision.scores(self.logits)) - self.gold)
            said = [f"{score:.2f}" for score in scores]
        worst = np.argsort(-errors, kind="stable")[:_MISTAKES_SHOWN]
        return ((self.pairs[n], said[n]) for n in worst if errors[n] > 0)


def _score(
    predictor: PairPredictor, pairs: Sequence[Pair[Words]]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The logits, and each baseline's similarity. A text is encoded once for both."""
    network, similarities = (
        predictor.network,
        {"Word overlap": np.array(list(map(_overlap, pairs)))},
    )
    if not isinstance(model := predictor.model, BiMPMFromCosine):
        return network.logits(pairs), similarities
    logits, cosines = np.empty((len(pairs), len(model.labels))), np.empty(len(pairs))

    def score(rows: Sequence[int]) -> None:
        p, q = network.encode_sides([pairs[row] for row in rows])
        logits[rows] = network.compare(p, q)
        cosines[rows] = network.cosines(p, q)

    consume(in_order(score, network.batches(pairs), network.threads))
    return logits, {**similarities, "The embeddings' cosine": cosines}


def _overlap(pair: Pair[Words]) -> float:
    first, second = ({word.lower() for word in text} for text in (pair.premise, pair.hypothesis))
    return len(first & second) / max(len(first | second), 1)
