"""Gives each of a matcher's strategies to its kernel, for both sides at once, or else to torch."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Optional

import torch
from torch import Tensor, nn

from bimpm_allennlp.modules.backend.alignment import alignment_features
from bimpm_allennlp.modules.backend.choice import Forward
from bimpm_allennlp.modules.backend.cosines import CODES, cosine_features
from bimpm_allennlp.modules.backend.ways import Ways
from bimpm_allennlp.modules.cosine import MultiPerspectiveCosine
from bimpm_allennlp.modules.strategies import Contrast, SoftAlignment


class _Kind(NamedTuple):
    """Neighbouring strategies of one kind go to their kernel together."""

    features: Optional[Callable] = None  # With none, torch finds them.
    shape: tuple = ()


def fused_matching(definition: Forward, layer: Any, *texts: Tensor) -> tuple[Tensor, ...]:
    """An owner is the list of strategies of one side, or of both if they share their weights."""
    owners = list(layer.strategies.values())
    if any(map(_is_watched, owners)):
        return definition(layer, *texts)
    orders = [texts if side == "p" else (*texts[2:], *texts[:2]) for side in layer.sides]
    ways, (own, _, other, _) = Ways(orders[0], len(orders), owners[0].directions), orders[0]
    blocks: list[Sequence[Tensor]] = []
    for kind, places in groupby(range(len(owners[0])), lambda n: _common_kind(owners, n)):
        chosen = list(places)
        runs = [[owner[n] for n in chosen] for owner in owners]
        if kind.features is None:
            blocks.append([owners[0](*x, runs[n % len(runs)]) for n, x in enumerate(orders)])
        else:
            blocks += kind.features(runs, ways, own, other)
    return tuple(torch.cat(x, dim=2) if len(x) > 1 else x[0] for x in zip(*blocks, strict=True))


def _common_kind(owners: Sequence[Any], place: int) -> _Kind:
    kinds = {_kind_of(owner[place]) for owner in owners}
    return kinds.pop() if len(kinds) == 1 else _Kind()


def _kind_of(strategy: Any) -> _Kind:
    """No kernel stands in for a part that has been replaced, or that a hook expects to see run."""
    forward = getattr(strategy.forward, "__func__", None)
    if forward is SoftAlignment.forward and all(type(x) is Contrast for x in strategy.layers):
        kind, parts = _Kind(alignment_features), [strategy, *strategy.layers]
    elif forward in CODES and type(cosine := strategy.cosine) is MultiPerspectiveCosine:
        shape = cosine.num_features, cosine.num_plain
        kind, parts = _Kind(cosine_features, shape), [strategy, cosine]
    else:
        return _Kind()
    return _Kind() if any(map(_is_watched, parts)) else kind


def _is_watched(module: nn.Module) -> bool:
    hooks = module._forward_hooks, module._forward_pre_hooks, module._backward_hooks
    # AllenNLP's trainer hooks every module for one batch, only to look for misplaced biases.
    owners = (getattr(x, "__module__", "") for kind in hooks for x in kind.values())
    return any(not owner.startswith("allennlp.") for owner in owners)
