from dataclasses import asdict, dataclass
from typing import Any, Optional

import numpy as np
import torch

from bimpm_allennlp.modules.cosine import cosine_matrix
from bimpm_allennlp.predictors.networks import TorchNetwork
from bimpm_allennlp.predictors.page import render_page
from bimpm_runtime.pairs import Pair, Words
from bimpm_runtime.scorer import PairScorer

# A longer text loses runs of words instead of single ones, which bounds the work.
MAX_REMOVALS = 64


@dataclass
class WordReport:
    word: str
    best_match: Optional[int]  # a position in the other text
    influence: float  # how far the log-odds of the label fall without this word


@dataclass
class Explanation:
    label: Optional[str]  # For a model that gives a score, there is neither of these two.
    probabilities: Optional[dict[str, float]]
    premise: list[WordReport]
    hypothesis: list[WordReport]
    alignment: list[list[float]]  # cosines, with a row for each word of the premise
    score: Optional[float] = None

    def to_json(self) -> dict[str, Any]:
        return {
            **{name: value for name, value in vars(self).items() if value is not None},
            "premise": list(map(asdict, self.premise)),
            "hypothesis": list(map(asdict, self.hypothesis)),
        }

    def to_html(self) -> str:
        return render_page(self.to_json())


def explain(scorer: PairScorer, in_torch: TorchNetwork, pair: Pair[Words]) -> Explanation:
    p, q, decision, network = pair.premise, pair.hypothesis, scorer.decision, scorer.network
    logits = network.logits([pair])
    (answer,) = decision.answers(logits)
    label = decision.choose(logits)[0] if decision.scale is None else decision.focus
    alignment = _align(in_torch, pair)

    def report(is_premise: bool, words: Words, cosines: np.ndarray) -> list[WordReport]:
        runs = np.array_split(np.arange(len(words)), max(1, min(len(words), MAX_REMOVALS)))
        spans = [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]
        rests = (words[:start] + words[end:] for start, end in spans)
        shortened = network.logits([Pair(x, q) if is_premise else Pair(p, x) for x in rests])
        falls = decision.log_odds(logits, label) - decision.log_odds(shortened, label)
        return [
            WordReport(
                words[i], int(cosines[i].argmax()) if cosines.size else None, fall / (end - start)
            )
            for (start, end), fall in zip(spans, falls.tolist(), strict=True)
            for i in range(start, end)
        ]

    return Explanation(
        answer.get("label"),
        answer.get("probabilities"),
        report(True, p, alignment),
        report(False, q, alignment.T),
        alignment.round(4).tolist(),
        answer.get("score"),
    )


@torch.no_grad()
def _align(network: TorchNetwork, pair: Pair[Words]) -> np.ndarray:
    """The cosines between the tokens' states, averaged over the layers that the model compares."""
    layers = network.model.word_states(*network.encode_sides([pair]))
    cosines = [cosine_matrix(u[0].float(), v[0].float()) for u, v in layers]
    return torch.stack(cosines).mean(0)[: len(pair[0]), : len(pair[1])].double().cpu().numpy()
