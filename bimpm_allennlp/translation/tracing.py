"""torch's own ONNX exporter, for whatever the runtime has no twin of."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from allennlp.common.checks import ConfigurationError
from torch import Tensor, nn

from bimpm_allennlp.modules.backend.choice import plain_torch


class _Function(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.owner, self._function = owner, function

    def forward(self, *inputs: Tensor) -> Tensor:
        return self._function(*inputs)


def trace(
    owner: nn.Module,
    function: Callable[..., Tensor],
    inputs: Mapping[str, tuple[Tensor, Sequence[str]]],
    output: str,
) -> bytes:
    """A `function` of the `owner`'s weights. Each input is an example, and its axes' names."""
    if not find_spec("onnxscript"):
        raise ConfigurationError("this export needs: pip install onnxscript")
    settings: dict[str, Any] = {
        "input_names": list(inputs),
        "output_names": [output],
        "dynamic_shapes": (tuple(dict(enumerate(axes)) for _, axes in inputs.values()),),
        "external_data": False,
        "verbose": False,
        "optimize": False,  # It is slow, and ONNX Runtime does the same as it loads.
    }
    module, examples = _Function(owner, function).eval(), tuple(x for x, _ in inputs.values())
    for talkative in ("torch.onnx", "onnxscript"):
        logging.getLogger(talkative).setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(), plain_torch():
        warnings.simplefilter("ignore")  # An export is checked against its archive afterwards.
        path = Path(folder, "model.onnx")
        try:
            with torch.no_grad():
                torch.onnx.export(module, examples, str(path), **settings)
        except RuntimeError as error:
            reason = str(error.__cause__ or error).strip().partition("\n")[0]
            raise ConfigurationError(
                f"torch cannot export a part of this model: {reason}"
            ) from error
        return path.read_bytes()
