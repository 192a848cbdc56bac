"""Fits how an index scores, by searching a model's own texts for its validation premises."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, Optional

import numpy as np
from more_itertools import chunked
from scipy.optimize import minimize
from scipy.special import expit

from bimpm_allennlp.data.hold_out import plain_text
from bimpm_allennlp.data.mining import Miner, families, key_of
from bimpm_allennlp.predictors.pair_predictor import PairPredictor
from bimpm_runtime.decision import Blend
from bimpm_runtime.pairs import Pair

MOST_PAIRS = 10_000  # of each file
_QUERIES, _NEIGHBOURS = 500, 10
_FEWEST_PAIRS = 10
_SHARE_OF_MATCHES_KEPT = 0.95
# As of normal priors on the two slopes and the offset, around the model's own log-odds.
_PULL, _UNBLENDED = 1 / np.square([1, 20, 20]), np.array([1.0, 0, 0])
_LEAST_SLOPE = 0.05


def fit_blend(
    predictor: PairPredictor, training: Sequence[Pair[str]], validation: Sequence[Pair[str]]
) -> Optional[Blend]:
    decision, every = predictor.decision, [*training, *validation]
    match = decision.labels[decision.focus]
    vectors = dict(_vectors(predictor, {text for pair in every for text in pair[:2]}))

    def scored(pairs: Sequence[Pair[str]]) -> tuple[np.ndarray, np.ndarray]:
        """What the line is on, and whether the model alone takes each pair for a match."""
        logits = predictor.in_torch.logits(list(map(predictor.split_pair, pairs)))
        cosines = [vectors[pair.premise] @ vectors[pair.hypothesis] for pair in pairs]
        columns = decision.log_odds(logits, decision.focus), cosines, np.ones(len(pairs))
        return np.column_stack(columns), decision.choose(logits) == decision.focus

    # The model has learnt its training pairs by heart, so those say nothing.
    known = {key_of(*pair[:2]) for pair in training}
    miner = Miner(every, vectors, bool(predictor.model.symmetric))
    near = list(islice(miner.unlabelled(known, _NEIGHBOURS, validation), _QUERIES * _NEIGHBOURS))
    is_right = _are_joined(near, [pair for pair in every if pair.label == match])
    features, is_accepted = scored([pair for pair in validation if pair.label == match][:_QUERIES])
    if min(is_right.sum(), (~is_right).sum(), is_accepted.sum()) < _FEWEST_PAIRS:
        return None
    slopes = _logistic_line(scored(near)[0], is_right)[:2]
    # Many near pairs match and have no label. That lowers the line, though it hardly tilts it, so
    # its height comes from the known matches alone.
    lowest = np.quantile(features[is_accepted, :2] @ slopes, 1 - _SHARE_OF_MATCHES_KEPT)
    return Blend._make([*slopes.tolist(), -float(lowest)])


def _are_joined(pairs: Sequence[Pair[str]], matches: Sequence[Pair[str]]) -> np.ndarray:
    """Whether a chain of the `matches` leads from each premise to its hypothesis."""
    family_of = families(matches)
    firsts = [family_of.get(plain_text(pair.premise), -1) for pair in pairs]
    return np.equal(firsts, [family_of.get(plain_text(pair.hypothesis), -2) for pair in pairs])


def _vectors(predictor: PairPredictor, texts: set[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Through torch, where training still has each text's states."""
    network: Any = predictor.in_torch
    for some in chunked(sorted(texts, key=lambda text: (len(text), text)), 64):
        states = network.encode(list(map(predictor.split, some)))
        yield from zip(some, network.directions_of(states), strict=True)


def _logistic_line(features: np.ndarray, is_right: np.ndarray) -> np.ndarray:
    def cross_entropy(line: np.ndarray) -> tuple[float, np.ndarray]:
        fitted, change = features @ line, line - _UNBLENDED
        loss = np.sum(np.logaddexp(0, fitted) - is_right * fitted) + _PULL @ change**2 / 2
        return loss, (expit(fitted) - is_right) @ features + _PULL * change

    bounds = [(_LEAST_SLOPE, None), (0, None), (None, None)]
    return minimize(cross_entropy, _UNBLENDED, jac=True, bounds=bounds).x
