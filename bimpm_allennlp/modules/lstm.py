"""LSTMs that take the place of AllenNLP's `lstm` wrappers, allow empty rows, and are faster."""

import torch
from allennlp.modules import Seq2SeqEncoder, Seq2VecEncoder
from torch import Tensor, nn

from bimpm_allennlp.modules.dropout import Dropout
from bimpm_allennlp.modules.kernels.launch import kernels_suit, will_learn
from bimpm_allennlp.modules.kernels.lstm import UnpaddedLstm
from bimpm_allennlp.modules.widths import require_mask

_WEIGHT_NAMES = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")


class LstmLayer(nn.Module):
    """(batch, steps, input_dim) -> (batch, steps, directions, hidden_size), zero on padding."""

    def __init__(self, input_dim: int, hidden_size: int, bidirectional: bool) -> None:
        super().__init__()
        self.directions = nn.ModuleList(
            nn.LSTM(input_dim, hidden_size, batch_first=True) for _ in range(1 + bidirectional)
        )

    def forward(self, inputs: Tensor, mask: Tensor, frozen: int = 0) -> Tensor:
        require_mask(inputs.shape[:2], mask)
        mask = mask.bool()
        if not kernels_suit(inputs):
            return self._run_through_padding(inputs, mask)
        weights = [getattr(lstm, name) for lstm in self.directions for name in _WEIGHT_NAMES]
        return UnpaddedLstm.apply(inputs, mask, frozen, will_learn(inputs, *weights), *weights)

    def _run_through_padding(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """Exact because padding comes last in both directions. Packing would need a host sync."""
        inputs = inputs.masked_fill(~mask[..., None], 0)
        states = [self.directions[0](inputs)[0]]
        if len(self.directions) == 2:
            backward = self.directions[1](_reverse_within_length(inputs, mask))[0]
            states.append(_reverse_within_length(backward, mask))
        return torch.stack(states, dim=2) * mask[..., None, None]


def _reverse_within_length(sequences: Tensor, mask: Tensor) -> Tensor:
    steps = torch.arange(mask.shape[1], device=mask.device)
    mirrored = torch.where(mask, mask.sum(1, keepdim=True) - 1 - steps, steps)
    return sequences.gather(1, mirrored[..., None].expand_as(sequences))


@Seq2SeqEncoder.register("bimpm_lstm")
class LstmEncoder(Seq2SeqEncoder):
    """
    A state for each token: the forward half, then the backward. Padding must come last.

    Registered as a `Seq2SeqEncoder` named "bimpm_lstm". `dropout` acts between layers.
    """

    def __init__(
        self,
        input_dim: int,
        hidden_size: int = 100,
        num_layers: int = 1,
        bidirectional: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self._input_dim = input_dim
        self._output_dim = hidden_size * (1 + bidirectional)
        self._bidirectional = bidirectional
        self.layers = nn.ModuleList(
            LstmLayer(self._output_dim if depth else input_dim, hidden_size, bidirectional)
            for depth in range(num_layers)
        )
        self.dropout = Dropout(dropout)

    def get_input_dim(self) -> int:
        return self._input_dim

    def get_output_dim(self) -> int:
        return self._output_dim

    def is_bidirectional(self) -> bool:
        return self._bidirectional

    def forward(self, inputs: Tensor, mask: Tensor, frozen: int = 0) -> Tensor:
        """`frozen` promises that nothing needs the gradient of that many first features."""
        states = self.layers[0](inputs, mask, frozen).flatten(2)
        for layer in list(self.layers)[1:]:
            states = layer(self.dropout(states), mask).flatten(2)
        return states


@Seq2VecEncoder.register("bimpm_lstm")
class LstmSummarizer(Seq2VecEncoder):
    """
    The last state of each direction, joined; zeros for an empty sequence.

    Registered as a `Seq2VecEncoder` named "bimpm_lstm".
    """

    def __init__(
        self,
        input_dim: int,
        hidden_size: int = 100,
        num_layers: int = 1,
        bidirectional: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.lstm = LstmEncoder(input_dim, hidden_size, num_layers, bidirectional, dropout)
        self._hidden_size = hidden_size

    def get_input_dim(self) -> int:
        return self.lstm.get_input_dim()

    def get_output_dim(self) -> int:
        return self.lstm.get_output_dim()

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        states = self.lstm(inputs, mask)
        last = (mask.bool().sum(1, keepdim=True) - 1).clamp(min=0)
        is_forward = torch.arange(states.shape[2], device=mask.device) < self._hidden_size
        # The backward direction ends at step 0.
        return states.gather(1, (last * is_forward)[:, None]).squeeze(1)
