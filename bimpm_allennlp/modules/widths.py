from typing import Any

import torch
from allennlp.common import Lazy
from allennlp.common.checks import check_dimensions_match


def build_for_width[Part](part: Lazy[Part], width: int, **defaults: Any) -> Part:
    """Builds a part for inputs of this width, under whichever name AllenNLP's parts give it."""
    built: Any = part.construct(input_dim=width, input_size=width, embedding_dim=width, **defaults)
    check_dimensions_match(
        width, built.get_input_dim(), "the layer before", f"the input of {type(built).__name__}"
    )
    return built


def require_mask(shape: torch.Size, mask: torch.Tensor) -> None:
    if not torch.jit.is_tracing() and mask.shape != shape:
        raise ValueError(f"expected a mask of shape {tuple(shape)}, not {tuple(mask.shape)}")
