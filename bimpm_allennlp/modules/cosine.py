import torch
from torch import Tensor, nn

from bimpm_allennlp.modules.widths import require_mask
from bimpm_runtime.kernels.cosines import SMALLEST_SQUARED_NORM


def inverse_norm(squared_norm: Tensor) -> Tensor:
    return squared_norm.clamp(min=SMALLEST_SQUARED_NORM).rsqrt()


def cosine_matrix(u: Tensor, v: Tensor) -> Tensor:
    """(..., M, size) and (..., N, size) -> (..., M, N)."""
    u_scale, v_scale = (inverse_norm((x * x).sum(-1, keepdim=True)) for x in (u, v))
    return (u @ v.transpose(-1, -2)) * u_scale * v_scale.transpose(-1, -2)


class MultiPerspectiveCosine(nn.Module):
    """
    The paper's match function (equations 3 and 4): f(u, v; W)ₖ = cos(Wₖ ∘ u, Wₖ ∘ v).

    Since (Wₖ ∘ u) · (Wₖ ∘ v) = (u ∘ v) · Wₖ², it takes three products with W², and no copy of the
    vectors for each perspective.

    Inputs are (directions, batch, tokens, size), and each direction has its own W. With
    `plain_cosine`, or with no perspectives, the last feature is the unweighted cosine.
    """

    def __init__(
        self, size: int, num_perspectives: int, directions: int = 1, plain_cosine: bool = False
    ) -> None:
        super().__init__()
        self.num_plain = int(plain_cosine or num_perspectives == 0)
        self.num_features = num_perspectives + self.num_plain
        bound = (6 / (size + num_perspectives)) ** 0.5
        weights = torch.empty(directions, num_perspectives, size).uniform_(-bound, bound)
        self.weights: Tensor
        if num_perspectives:
            self.weights = nn.Parameter(weights)
        else:
            self.register_buffer("weights", weights, persistent=False)

    def forward(self, u: Tensor, v: Tensor) -> Tensor:
        """Token i against token i, or against `v`'s only token: (directions, batch, M, l)."""
        weights = self._weights_for(u, v)
        return _weigh(u * v, weights) * _scale(u, weights) * _scale(v, weights)

    def max_over_tokens(self, u: Tensor, v: Tensor, u_mask: Tensor, v_mask: Tensor) -> Tensor:
        """For each token of `u` and each perspective, the best f over the real tokens of `v`."""
        require_mask(u.shape[1:3], u_mask)
        require_mask(v.shape[1:3], v_mask)
        weights, u_mask, v_mask = self._weights_for(u, v), u_mask.bool(), v_mask.bool()
        directions, batch, length, _ = v.shape
        # Shape: (directions, batch, N, l, size)
        keys = v[:, :, :, None] * weights[:, None, None] * _scale(v, weights)[..., None]
        dots = u @ keys.flatten(2, 3).transpose(2, 3)
        dots = dots.view(directions, batch, u.shape[2], length, weights.shape[1])
        best = dots.masked_fill(~v_mask[:, None, :, None], -torch.inf).max(dim=3).values
        best = best.masked_fill(~(u_mask & v_mask.any(1, keepdim=True))[..., None], 0)
        return best * _scale(u, weights)

    def mean_over_tokens(self, u: Tensor, v: Tensor, v_mask: Tensor) -> Tensor:
        """The mean of f over the real tokens of `v`, which needs no M x N table."""
        weights = self._weights_for(u, v)
        shares = v_mask / v_mask.sum(1, keepdim=True).clamp(min=1).to(v.dtype)
        # Shape: (directions, batch, l, size)
        mean_unit = (_scale(v, weights) * shares[..., None]).transpose(2, 3) @ v
        return (u @ (mean_unit * weights[:, None]).transpose(2, 3)) * _scale(u, weights)

    def squared_weights(self) -> Tensor:
        """W², with a row of ones for the plain cosine: (directions, l, size)."""
        return self.squared(self.weights)

    def squared(self, weights: Tensor) -> Tensor:
        """The same of any weights of that shape, or of a stack of them."""
        squared = weights * weights
        return nn.functional.pad(squared, (0, 0, 0, 1), value=1.0) if self.num_plain else squared

    def _weights_for(self, u: Tensor, v: Tensor) -> Tensor:
        directions, _, size = self.weights.shape
        for x in () if torch.jit.is_tracing() else (u, v):
            if (
                x.dim() != 4
                or x.dtype != u.dtype
                or (*x.shape[:2], x.shape[3]) != (directions, u.shape[1], size)
            ):
                raise ValueError(
                    f"expected two tensors of one type and shape ({directions}, batch, tokens, "
                    f"{size}), not {tuple(u.shape)} and {tuple(v.shape)}"
                )
        return self.squared_weights().to(u.dtype)


def _weigh(products: Tensor, weights: Tensor) -> Tensor:
    """(directions, batch, tokens, size) -> (directions, batch, tokens, l)."""
    directions, batch, tokens, _ = products.shape
    weighted = products.flatten(1, 2) @ weights.transpose(1, 2)
    return weighted.view(directions, batch, tokens, weights.shape[1])


def _scale(u: Tensor, weights: Tensor) -> Tensor:
    """1 / |Wₖ ∘ u|."""
    return inverse_norm(_weigh(u * u, weights))
