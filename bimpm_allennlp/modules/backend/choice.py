"""The one place that chooses between a layer's definition in plain torch and a faster kernel."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import stateless

Forward = Callable[..., Tensor]
_enabled = ContextVar("kernels_enabled", default=True)
# Python 3.10 has torch 1.12, which is older than `torch.compiler` and `torch.func`.
_is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)
_call_with_weights = getattr(torch, "func", stateless).functional_call


@contextmanager
def plain_torch() -> Iterator[None]:
    """Switches the kernels off."""
    token = _enabled.set(False)
    try:
        yield
    finally:
        _enabled.reset(token)


def kernels_are_on() -> bool:
    return _enabled.get()


def makes_a_graph() -> bool:
    return _is_compiling() or torch.jit.is_tracing()


def with_kernel(kernel: Forward, has_second_derivative: bool = False) -> Callable[[Forward], Any]:
    """
    Decorates a layer's `forward`. For float32 on a CPU, `kernel` is called in its place, with the
    undecorated `forward` before the same arguments.
    """

    def decorate(definition: Forward) -> Forward:
        @functools.wraps(definition)
        def forward(layer: nn.Module, *arguments: Any) -> Tensor:
            if not _kernels_suit(arguments):
                return definition(layer, *arguments)
            result = kernel(definition, layer, *arguments)
            if has_second_derivative or not result.requires_grad:
                return result
            return _SecondDerivative.apply(layer, result, *arguments, *layer.parameters())

        return forward

    return decorate


def _kernels_suit(arguments: tuple) -> bool:
    if makes_a_graph() or not kernels_are_on():
        return False
    tensors = (x for x in arguments if isinstance(x, Tensor))
    return all(x.device.type == "cpu" and x.dtype in (torch.float32, torch.bool) for x in tensors)


class _SecondDerivative(torch.autograd.Function):
    """Passes a gradient on to the kernel, unless it is itself to be differentiated."""

    @staticmethod
    def forward(ctx: Any, layer: nn.Module, result: Tensor, *inputs: Any) -> Tensor:
        ctx.layer = layer
        ctx.settings = [None if isinstance(x, Tensor) else x for x in inputs]
        ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in inputs))
        return result.detach()

    @staticmethod
    def backward(ctx: Any, d_result: Tensor) -> tuple:
        if not torch.is_grad_enabled():
            return None, d_result, *[None] * len(ctx.settings)
        # Through fresh views, so that an input made from another one is not counted twice.
        saved = zip(ctx.saved_tensors, ctx.settings, strict=True)
        inputs = [setting if x is None else x.view_as(x) for x, setting in saved]
        names = [name for name, _ in ctx.layer.named_parameters()]
        count = len(inputs) - len(names)
        weights = dict(zip(names, inputs[count:], strict=True))
        with plain_torch():
            result = _call_with_weights(ctx.layer, weights, tuple(inputs[:count]))
        needed = ctx.needs_input_grad[2:]
        wanted = [x for x, is_needed in zip(inputs, needed, strict=True) if is_needed]
        found = torch.autograd.grad(result, wanted, d_result, create_graph=True, allow_unused=True)
        gradients = iter(found)
        return None, None, *(next(gradients) if is_needed else None for is_needed in needed)
