"""An LSTM as ONNX's one operator. torch's exporter would unroll it, or fail on its loop."""

from typing import Any

import torch
from torch import Tensor


def states_of(lstm: Any, inputs: Tensor) -> Tensor:
    """`lstm(inputs)[0]`, for one layer in one direction, with the batch first."""
    if torch.jit.is_tracing() or not torch.onnx.is_in_onnx_export():
        return lstm(inputs)[0]

    def in_onnx_order(name: str) -> Tensor:
        entry, forget, candidate, output = getattr(lstm, name).chunk(4)
        return torch.cat([entry, output, forget, candidate])[None]

    bias = torch.cat([in_onnx_order("bias_ih_l0"), in_onnx_order("bias_hh_l0")], dim=1)
    weights = in_onnx_order("weight_ih_l0"), in_onnx_order("weight_hh_l0"), bias
    states = torch.onnx.ops.symbolic(
        "LSTM",
        [inputs.transpose(0, 1), *weights],
        {"hidden_size": lstm.hidden_size},
        dtype=inputs.dtype,
        shape=[inputs.shape[1], 1, inputs.shape[0], lstm.hidden_size],
    )
    return states[:, 0].transpose(0, 1)
