"""Gives each of a matcher's strategies to its kernel, for both sides at once, or else to torch."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn

from bimpm_allennlp.modules.backend.alignment import alignment_features
from bimpm_allennlp.modules.backend.choice import Forward
from bimpm_allennlp.modules.backend.cosines import CODES, cosine_features
from bimpm_allennlp.modules.backend.sides import Ways
from bimpm_allennlp.modules.cosine import MultiPerspectiveCosine
from bimpm_allennlp.modules.strategies import Contrast, SoftAlignment


def fused_matching(definition: Forward, layer: Any, *texts: Tensor) -> Any:
    owners = list(layer.strategies.values())
    if any(map(_is_watched, owners)):
        return definition(layer, *texts)
    if layer.sides[0] == "q":
        texts = *texts[2:], *texts[:2]
    ways, blocks = Ways(texts, len(layer.sides), owners[0].directions), []
    # Each of the `neighbours` is one strategy, as every owner has it.
    for kind, group in groupby(zip(*owners, strict=True), _kind_of):
        neighbours = list(group)
        runs = list(zip(*neighbours, strict=True))
        if kind == "alignment":
            blocks += [alignment_features(x, ways, *texts[::2]) for x in neighbours]
        elif kind is not None:
            blocks.append(cosine_features(runs, ways, *texts[::2]))
        else:
            orders = [texts, (*texts[2:], *texts[:2])][: ways.count]
            blocks.append([owners[0](*x, runs[n % len(runs)]) for n, x in enumerate(orders)])
    return tuple(torch.cat(x, dim=2) if len(x) > 1 else x[0] for x in zip(*blocks, strict=True))


def _kind_of(alike: Sequence[Any]) -> Any:
    """Neighbours of one kind share a kernel. A replaced or hooked strategy has no kind."""
    kinds = set(map(_own_kind, alike))
    return kinds.pop() if len(kinds) == 1 else None


def _own_kind(strategy: Any) -> Any:
    forward = getattr(strategy.forward, "__func__", None)
    if forward is SoftAlignment.forward:
        is_plain = all(type(x) is Contrast and not _is_watched(x) for x in strategy.layers)
        return "alignment" if is_plain and not _is_watched(strategy) else None
    if forward not in CODES or type(cosine := strategy.cosine) is not MultiPerspectiveCosine:
        return None
    is_watched = _is_watched(strategy) or _is_watched(cosine)
    return None if is_watched else (cosine.num_features, cosine.num_plain)


def _is_watched(module: nn.Module) -> bool:
    hooks = module._forward_hooks, module._forward_pre_hooks, module._backward_hooks
    # AllenNLP's trainer hooks every module for one batch, only to look for misplaced biases.
    owners = (getattr(x, "__module__", "") for kind in hooks for x in kind.values())
    return any(not owner.startswith("allennlp.") for owner in owners)
