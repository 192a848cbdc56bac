"""Only a layer of exactly our own type is translated: a subclass may compute anything."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
import torch
from allennlp.modules import FeedForward
from allennlp.nn.activations import LinearActivation
from torch import Tensor, nn

from bimpm_allennlp.modules import lstm, matcher, mean_of_states, strategies
from bimpm_allennlp.modules.cosine import MultiPerspectiveCosine
from bimpm_runtime.kernels.attention import STRATEGIES
from bimpm_runtime.layers.dense import Dense
from bimpm_runtime.layers.lstm import LastStates, Lstm, LstmLayer, MeanOfStates
from bimpm_runtime.layers.matcher import BilateralMatcher, Cosines, Matcher, SoftAlignment

_ACTIVATIONS = {nn.Tanh: "tanh", nn.ReLU: "relu", LinearActivation: "linear"}
_NAME_OF = {strategies.MatchingStrategy.by_name(name): name for name in STRATEGIES}


class UntranslatableError(Exception):
    """The runtime has no twin of some part."""


def exactly(part: Any, *kinds: Any) -> Any:
    if type(part) not in kinds:
        raise UntranslatableError(type(part).__name__)
    return part


def array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()


def dense(layer: nn.Module, activation: str = "linear") -> Dense:
    linear = exactly(layer, nn.Linear)
    bias = torch.zeros(linear.out_features) if linear.bias is None else linear.bias
    return Dense(array(linear.weight), array(bias), activation)


def feed_forward(module: nn.Module) -> list[Dense]:
    head = exactly(module, FeedForward)
    names = [_ACTIVATIONS[type(exactly(x, *_ACTIVATIONS))] for x in head._activations]
    return list(map(dense, head._linear_layers, names))


def encoder(module: nn.Module) -> Lstm:
    def stacked(layer: Any, name: str) -> np.ndarray:
        return np.array([array(getattr(one_way, name)) for one_way in layer.directions])

    return Lstm(
        [
            LstmLayer(
                stacked(layer, "weight_ih_l0"),
                stacked(layer, "weight_hh_l0"),
                stacked(layer, "bias_ih_l0") + stacked(layer, "bias_hh_l0"),
            )
            for layer in exactly(module, lstm.LstmEncoder).layers
        ]
    )


def last_states(module: nn.Module) -> LastStates:
    return LastStates(encoder(exactly(module, lstm.LstmSummarizer).lstm))


def aggregator(module: Any) -> LastStates | MeanOfStates:
    if type(module) is mean_of_states.MeanOfStates:
        return MeanOfStates(encoder(module.encoder), bool(module.with_maximum))
    return last_states(module)


def matchers(modules: Any) -> BilateralMatcher:
    """One for each layer of the texts."""
    by_layer = [exactly(module, matcher.BilateralMatcher) for module in modules]

    sides, are_shared = by_layer[0].sides, all(x.share_sides for x in by_layer)
    return BilateralMatcher(
        [
            Matcher(alike, [list(_strategies(x.strategies_of(alike[0]))) for x in by_layer])
            for alike in ([list(sides)] if are_shared else [[side] for side in sides])
        ]
    )


def _strategies(modules: Any) -> Iterator[Cosines | SoftAlignment]:
    for has_cosine, group in groupby(modules, lambda strategy: type(strategy) in _NAME_OF):
        if not has_cosine:
            yield from map(_soft_alignment, group)
            continue
        run = list(group)
        weights = [exactly(x.cosine, MultiPerspectiveCosine).squared_weights() for x in run]
        yield Cosines([_NAME_OF[type(x)] for x in run], array(torch.stack(weights)))


def _soft_alignment(module: nn.Module) -> SoftAlignment:
    strategy = exactly(module, strategies.SoftAlignment)
    weights, bias = strategy.dense_layers()
    return SoftAlignment(
        strategy.log_sharpness.exp().item(), array(weights.transpose(2, 3)), array(bias)
    )
