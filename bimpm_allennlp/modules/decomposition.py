import torch
from allennlp.common import FromParams
from allennlp.common.checks import ConfigurationError
from torch import Tensor, nn

from bimpm_allennlp.modules.cosine import cosine_matrix, inverse_norm

_MATCHINGS = ("max", "global", "local")
_DECOMPOSITIONS = ("rigid", "linear", "orthogonal")


class Decomposer(nn.Module, FromParams):
    """
    Splits each word of S into the part that T covers and the part that it does not (Wang, Mi and
    Ittycheriah 2016).

    # Parameters

    matching : A word's match m is the best word of T ("max"), or the cosine-weighted mean of all
        of them ("global") or of those within `window` of the best ("local").
    decomposition : The similar part is s if m equals s and otherwise nothing ("rigid"),
        cos(s, m) s ("linear"), or the projection of s on m ("orthogonal").
    """

    def __init__(
        self, matching: str = "local", window: int = 3, decomposition: str = "orthogonal"
    ) -> None:
        super().__init__()
        if matching not in _MATCHINGS or decomposition not in _DECOMPOSITIONS:
            raise ConfigurationError(
                f"matching is one of {_MATCHINGS}, and decomposition one of {_DECOMPOSITIONS}"
            )
        self.matching = matching
        self.window = window
        self.decomposition = decomposition

    def forward(self, s: Tensor, t: Tensor, t_mask: Tensor) -> Tensor:
        """(batch, M, size) -> (batch, M, 2 * size): the similar part, then the dissimilar."""
        similar = self._similar_part(s, self._match(s, t, t_mask))
        return torch.cat([similar, s - similar], dim=2)

    def _match(self, s: Tensor, t: Tensor, t_mask: Tensor) -> Tensor:
        cosines = cosine_matrix(s, t)
        best = cosines.masked_fill(~t_mask[:, None], -2).argmax(2, keepdim=True)
        distance = (torch.arange(t.shape[1], device=t.device) - best).abs()
        weights = t_mask[:, None].to(t.dtype)
        if self.matching == "max":
            return (weights * (distance == 0)) @ t
        weights = weights * cosines
        if self.matching == "local":
            weights = weights * (distance <= self.window)
        total = weights.sum(2, keepdim=True)
        return (weights / total.masked_fill(total == 0, 1)) @ t

    def _similar_part(self, s: Tensor, match: Tensor) -> Tensor:
        if self.decomposition == "rigid":
            return s * ((s - match).abs().amax(2, keepdim=True) < 1e-5)
        direction = match * inverse_norm((match * match).sum(2, keepdim=True))
        along = (s * direction).sum(2, keepdim=True)
        if self.decomposition == "linear":
            return s * along * inverse_norm((s * s).sum(2, keepdim=True))
        return along * direction
