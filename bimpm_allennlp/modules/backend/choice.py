"""The one place that chooses between a layer's definition in plain torch and a faster kernel."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

Forward = Callable[..., Any]  # gives a tensor, or a tuple of them
_enabled = ContextVar("kernels_enabled", default=True)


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
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def with_kernel(kernel: Forward, has_second_derivative: bool = False) -> Callable[[Forward], Any]:
    """
    Decorates a layer's method. For float32 on a CPU, `kernel` is called in its place, with the
    undecorated method before the same arguments.
    """

    def decorate(definition: Forward) -> Forward:
        @functools.wraps(definition)
        def forward(layer: nn.Module, *arguments: Any) -> Any:
            if not _kernels_suit(arguments):
                return definition(layer, *arguments)
            result = kernel(definition, layer, *arguments)
            results = _tensors_of(result)
            if has_second_derivative or not any(x.requires_grad for x in results):
                return result
            inputs = *arguments, *layer.parameters()
            passed = _SecondDerivative.apply(layer, definition, len(results), *results, *inputs)
            return passed if isinstance(result, tuple) else passed[0]

        return forward

    return decorate


def _tensors_of(result: Any) -> list[Tensor]:
    return list(result) if isinstance(result, tuple) else [result]


def _kernels_suit(arguments: tuple) -> bool:
    if makes_a_graph() or not kernels_are_on():
        return False
    tensors = (x for x in arguments if isinstance(x, Tensor))
    return all(x.device.type == "cpu" and x.dtype in (torch.float32, torch.bool) for x in tensors)


class _Definition(nn.Module):
    """One method of a layer, without the hooks and overrides that have already had their turn."""

    def __init__(self, layer: nn.Module, method: Forward) -> None:
        super().__init__()
        self.layer, self.method = layer, method

    def forward(self, *arguments: Any) -> Any:
        return self.method(self.layer, *arguments)


class _SecondDerivative(torch.autograd.Function):
    """Passes a gradient on to the kernel, unless it is itself to be differentiated."""

    @staticmethod
    def forward(
        ctx: Any, layer: nn.Module, definition: Forward, count: int, *given: Any
    ) -> tuple[Tensor, ...]:
        ctx.layer, ctx.definition, results, inputs = layer, definition, given[:count], given[count:]
        ctx.settings = [None if isinstance(x, Tensor) else x for x in inputs]
        ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in inputs))
        return tuple(x.detach() for x in results)

    @staticmethod
    def backward(ctx: Any, *d_results: Tensor) -> tuple:
        if not torch.is_grad_enabled():
            return None, None, None, *d_results, *[None] * len(ctx.settings)
        # Through fresh views, so that an input made from another one is not counted twice.
        saved = zip(ctx.saved_tensors, ctx.settings, strict=True)
        inputs = [setting if x is None else x.view_as(x) for x, setting in saved]
        plain = _Definition(ctx.layer, ctx.definition)
        names = [name for name, _ in plain.named_parameters()]
        count = len(inputs) - len(names)
        weights = dict(zip(names, inputs[count:], strict=True))
        with plain_torch():
            results = _tensors_of(functional_call(plain, weights, tuple(inputs[:count])))
        needed = ctx.needs_input_grad[-len(inputs) :]
        wanted = [x for x, is_needed in zip(inputs, needed, strict=True) if is_needed]
        outputs = [x for x in results if x.requires_grad]
        given = [d_x for x, d_x in zip(results, d_results, strict=True) if x.requires_grad]
        found = torch.autograd.grad(outputs, wanted, given, create_graph=True, allow_unused=True)
        gradients, not_inputs = iter(found), [None] * (3 + len(results))
        return *not_inputs, *(next(gradients) if is_needed else None for is_needed in needed)
