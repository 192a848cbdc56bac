from collections.abc import Iterable, Sequence
from typing import Any, Optional

import torch
from allennlp.common import FromParams, Lazy
from allennlp.common.checks import ConfigurationError
from torch import Tensor, nn

from bimpm_allennlp.modules.backend.choice import with_kernel
from bimpm_allennlp.modules.backend.matching import fused_matching
from bimpm_allennlp.modules.cosine import MultiPerspectiveCosine
from bimpm_allennlp.modules.strategies import Comparison, MatchingStrategy

Side = tuple[Tensor, Tensor]  # vectors and their mask
PAPER_STRATEGIES = ("full", "max_pooling", "attentive", "max_attentive")
_SIDES = {"both": ("p", "q"), "premise": ("p",), "hypothesis": ("q",)}


class OneWayMatcher(nn.ModuleList):
    """Describes each token of P against Q, by each of its strategies in turn."""

    def __init__(self, strategies: Iterable[MatchingStrategy], directions: int = 1) -> None:
        super().__init__(strategies)
        self.directions = directions

    def forward(
        self, p: Tensor, p_mask: Tensor, q: Tensor, q_mask: Tensor, only: Optional[Sequence] = None
    ) -> Tensor:
        pair = Comparison(*self._by_direction(p, p_mask), *self._by_direction(q, q_mask))
        halves = [half for strategy in only or self for half in strategy(pair).unbind()]
        return (torch.cat(halves, dim=2) * pair.p_mask[..., None])[:, : p.shape[1]]

    def _by_direction(self, vectors: Tensor, mask: Tensor) -> Side:
        """(batch, tokens, input_dim) -> (directions, batch, tokens, size), zero on padding."""
        if not torch.jit.is_tracing() and vectors.shape[1] == 0:
            vectors, mask = nn.functional.pad(vectors, (0, 0, 0, 1)), mask.new_zeros(len(mask), 1)
        size = vectors.shape[2] // self.directions
        halves = vectors.reshape(*mask.shape, self.directions, size).permute(2, 0, 1, 3)
        return torch.where(mask[..., None], halves, vectors.new_zeros(())).contiguous(), mask


class BilateralMatcher(nn.Module, FromParams):
    """
    The paper's matching layer: describes each token of P by how it matches Q, and the reverse.

    # Parameters

    input_dim : The width of a token's vector.
    num_perspectives : The paper's l. With 0, each strategy gives one plain cosine.
    bidirectional : Whether a vector is a forward state followed by a backward one. The halves are
        then matched apart, each with its own weights.
    strategies : Names of `MatchingStrategy`s, or `Lazy` ones. By default, the paper's four.
    plain_cosine : Adds the unweighted cosine to each strategy's perspectives.
    share_sides : Uses one set of weights for P against Q and Q against P.
    sides : Whose tokens to describe: "both", "premise" or "hypothesis". The other gets `None`.
    """

    def __init__(
        self,
        input_dim: int = 200,
        num_perspectives: int = 20,
        bidirectional: bool = True,
        strategies: Optional[list[Lazy[MatchingStrategy]]] = None,
        plain_cosine: bool = False,
        share_sides: bool = False,
        sides: str = "both",
    ) -> None:
        super().__init__()
        self._input_dim = input_dim
        self._directions = 2 if bidirectional else 1
        if input_dim % self._directions:
            raise ConfigurationError(f"bidirectional states cannot have the odd width {input_dim}")
        if sides not in _SIDES:
            raise ConfigurationError(f"sides must be one of {list(_SIDES)}, not {sides!r}")
        if num_perspectives < 0 or strategies == [] or isinstance(strategies, str):
            raise ConfigurationError(
                "a matcher needs a list of strategies, and 0 or more perspectives"
            )

        def build(strategy: Lazy[MatchingStrategy] | str) -> MatchingStrategy:
            size = input_dim // self._directions
            cosine = MultiPerspectiveCosine(size, num_perspectives, self._directions, plain_cosine)
            if isinstance(strategy, str):
                return MatchingStrategy.by_name(strategy)(cosine=cosine)
            return strategy.construct(cosine=cosine)

        self.sides = _SIDES[sides]
        self.share_sides = share_sides
        self.strategies: Any = nn.ModuleDict()
        for owner in ("shared",) if share_sides else self.sides:
            built = map(build, strategies or PAPER_STRATEGIES)
            self.strategies[owner] = OneWayMatcher(built, self._directions)

    def get_input_dim(self) -> int:
        return self._input_dim

    def get_output_dim(self) -> int:
        strategies = next(iter(self.strategies.values()))
        return self._directions * sum(strategy.get_output_dim() for strategy in strategies)

    def forward(
        self, p: Tensor, p_mask: Tensor, q: Tensor, q_mask: Tensor
    ) -> tuple[Optional[Tensor], Optional[Tensor]]:
        """
        Takes (batch, tokens, input_dim) vectors and (batch, tokens) masks, true on real tokens.

        Returns (batch, tokens, output_dim) for P and for Q, zero on padding. Features are ordered
        by strategy, then direction, then perspective.
        """
        if not torch.jit.is_tracing() and p.shape[0] != q.shape[0]:
            raise ValueError(
                f"batch sizes {len(p)} and {len(q)} differ; `expand` a single sentence"
            )
        first, second = self._checked(p, p_mask), self._checked(q, q_mask)
        with torch.autocast(p.device.type, enabled=False):
            described = dict(zip(self.sides, self._describe(*first, *second), strict=True))
        return described.get("p"), described.get("q")

    def strategies_of(self, side: str) -> OneWayMatcher:
        return self.strategies["shared" if self.share_sides else side]

    @with_kernel(fused_matching)
    def _describe(self, p: Tensor, p_mask: Tensor, q: Tensor, q_mask: Tensor) -> tuple[Tensor, ...]:
        orders = {"p": (p, p_mask, q, q_mask), "q": (q, q_mask, p, p_mask)}
        return tuple(self.strategies_of(side)(*orders[side]) for side in self.sides)

    def _checked(self, vectors: Tensor, mask: Tensor) -> Side:
        if not torch.jit.is_tracing() and vectors.shape != (*mask.shape, self._input_dim):
            raise ValueError(
                f"expected vectors of shape (batch, tokens, {self._input_dim}) and a mask of "
                f"shape (batch, tokens), not {tuple(vectors.shape)} and {tuple(mask.shape)}"
            )
        # Squared norms underflow in half precision.
        return vectors.to(torch.promote_types(vectors.dtype, torch.float32)), mask.bool()
