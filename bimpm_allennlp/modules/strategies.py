"""The ways to match one token against a whole sentence (section 3.2 of the paper)."""

from dataclasses import dataclass
from typing import Any, Optional

import torch
from allennlp.common import Registrable
from torch import Tensor, nn

from bimpm_allennlp.modules.cosine import MultiPerspectiveCosine, cosine_matrix


@dataclass
class Comparison:
    """
    P, the sentence to describe, and Q, the one it is matched against.

    `p` is (directions, batch, M, size) and `q` is (directions, batch, N, size), both zero on
    padding. Direction 0 is forward. The masks are (batch, M) and (batch, N).
    """

    p: Tensor
    p_mask: Tensor
    q: Tensor
    q_mask: Tensor
    _similarity: Optional[Tensor] = None

    @property
    def similarity(self) -> Tensor:
        """aᵢⱼ = cos(pᵢ, qⱼ), as (directions, batch, M, N); zero on padding."""
        if self._similarity is None:  # `torch.compile` cannot trace a `cached_property`.
            self._similarity = cosine_matrix(self.p, self.q)
        return self._similarity

    def select(self, positions: Tensor) -> Tensor:
        """Q's vectors at (directions, batch, any number of) positions."""
        directions, batch, length, size = self.q.shape
        starts = length * torch.arange(directions * batch, device=positions.device)
        rows = positions + starts.view(directions, batch, 1)
        return self.q.flatten(0, 2).index_select(0, rows.flatten()).view(*rows.shape, size)


class MatchingStrategy(nn.Module, Registrable):
    """
    Gives each token of P one value for each perspective: (directions, batch, M, l).

    `self.cosine` is the strategy's own match function. The matcher zeroes P's padding afterwards.
    """

    def __init__(self, cosine: MultiPerspectiveCosine) -> None:
        super().__init__()
        self.cosine = cosine

    def get_output_dim(self) -> int:
        """The number of values for a token, in one direction."""
        return self.cosine.num_features

    def forward(self, pair: Comparison) -> Tensor:
        raise NotImplementedError


@MatchingStrategy.register("full")
class FullMatching(MatchingStrategy):
    """Equation 5: f(pᵢ, q_N) forward, and f(pᵢ, q₁) backward."""

    def forward(self, pair: Comparison) -> Tensor:
        real = pair.q_mask.float()
        last, first = (real.cumsum(1) * real).argmax(1), real.argmax(1)
        ends = torch.stack([last, first])[: pair.q.shape[0]]
        return self.cosine(pair.p, pair.select(ends[..., None]))


@MatchingStrategy.register("max_pooling")
class MaxPoolingMatching(MatchingStrategy):
    """Equation 6: for each perspective k, the maximum over j of f(pᵢ, qⱼ)ₖ."""

    def forward(self, pair: Comparison) -> Tensor:
        return self.cosine.max_over_tokens(pair.p, pair.q, pair.p_mask, pair.q_mask)


@MatchingStrategy.register("attentive")
class AttentiveMatching(MatchingStrategy):
    """Equations 7 to 9: f(pᵢ, Σⱼ aᵢⱼ qⱼ / Σⱼ aᵢⱼ), with no softmax."""

    def forward(self, pair: Comparison) -> Tensor:
        # A cosine ignores scale, so only the sign of the divisor counts.
        sign = pair.similarity.detach().sum(3, keepdim=True).sign()
        return self.cosine(pair.p, pair.similarity @ pair.q) * sign


@MatchingStrategy.register("max_attentive")
class MaxAttentiveMatching(MatchingStrategy):
    """f(pᵢ, qⱼ) for the one j with the greatest aᵢⱼ."""

    def forward(self, pair: Comparison) -> Tensor:
        similarity = pair.similarity.detach().masked_fill(~pair.q_mask[:, None], -2)
        return self.cosine(pair.p, pair.select(similarity.max(3).indices))


@MatchingStrategy.register("mean_pooling")
class MeanPoolingMatching(MatchingStrategy):
    """Not in the paper: for each perspective k, the mean over j of f(pᵢ, qⱼ)ₖ."""

    def forward(self, pair: Comparison) -> Tensor:
        return self.cosine.mean_over_tokens(pair.p, pair.q, pair.q_mask)


@MatchingStrategy.register("soft_alignment")
class SoftAlignment(MatchingStrategy):
    """
    Not in the paper: a dense layer over pᵢ and its softmax-weighted match in Q, much as in ESIM.
    Unlike a cosine, it can tell which word went unmatched, and how.
    """

    def __init__(self, cosine: MultiPerspectiveCosine, hidden_size: int = 50) -> None:
        super().__init__(cosine)
        del self.cosine  # It only tells the shape of the inputs.
        directions, _, size = cosine.weights.shape
        self.log_sharpness = nn.Parameter(torch.tensor(10.0).log())
        self.layers = nn.ModuleList(Contrast(3 * size, hidden_size) for _ in range(directions))
        self._hidden_size = hidden_size

    def get_output_dim(self) -> int:
        return self._hidden_size

    def forward(self, pair: Comparison) -> Tensor:
        scores = pair.similarity.mean(0) * self.log_sharpness.exp()
        shares = scores.masked_fill(~pair.q_mask[:, None], -1e4).softmax(2)
        by_direction = zip(self.layers, pair.p.unbind(), pair.q.unbind(), strict=True)
        return torch.stack([layer(p, shares @ q) for layer, p, q in by_direction])

    def dense_layers(self) -> tuple[Tensor, Tensor]:
        """Their weights, (directions, 3, hidden_size, size), and their biases."""
        layers: Any = self.layers
        weights = torch.stack([block for layer in layers for block in layer.blocks()])
        return weights.unflatten(0, (-1, 3)), torch.stack([layer.bias for layer in layers])


class Contrast(nn.Linear):
    """ReLU of a dense layer over [p; p − match; p ∘ match], without building that wide tensor."""

    def forward(self, p: Tensor, match: Tensor) -> Tensor:  # type: ignore[override]
        of_p, of_match, of_product = self.blocks()
        total = p @ of_p.T + match @ of_match.T + (p * match) @ of_product.T
        return (total + self.bias).relu()

    def blocks(self) -> tuple[Tensor, Tensor, Tensor]:
        """The weights on p, on the match and on their product."""
        own, difference, product = self.weight.chunk(3, dim=1)
        return own + difference, -difference, product
