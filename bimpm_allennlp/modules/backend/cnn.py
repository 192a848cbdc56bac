"""A convolution for prediction, which multiplies each distinct real token once."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from bimpm_allennlp.modules.backend.choice import Forward
from bimpm_allennlp.modules.backend.large_products import large_product
from bimpm_runtime.kernels.convolution import strongest_responses
from bimpm_runtime.kernels.lstm import keep_distinct_rows
from bimpm_runtime.kernels.sentences import under_mask


def unpadded_cnn(definition: Forward, layer: Any, inputs: Tensor, mask: Tensor) -> Tensor:
    if torch.is_grad_enabled() or mask.shape != inputs.shape[:2]:
        return definition(layer, inputs, mask)
    flat, sentences = inputs.detach().flatten(0, 1).contiguous(), under_mask(mask.numpy())
    chosen, rows = sentences.places, np.empty_like(sentences.places)
    count = keep_distinct_rows(flat.numpy().view(np.uint32), chosen, rows)
    tokens = flat.index_select(0, torch.from_numpy(chosen[:count]))
    shares = large_product(tokens, layer.filters.weight.t()).unflatten(1, (sum(layer.windows), -1))
    out = flat.new_empty(len(mask), len(layer.windows), shares.shape[2])
    windows = np.array(layer.windows)
    strongest_responses(shares.numpy(), sentences._replace(places=rows), windows, out.numpy())
    return out.flatten(1)
