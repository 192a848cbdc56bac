"""LSTMs that take the place of AllenNLP's `lstm` wrappers, allow empty rows, and are faster."""

import torch
from allennlp.modules import Seq2SeqEncoder, Seq2VecEncoder
from torch import Tensor, nn

from bimpm_allennlp.modules.backend.choice import with_kernel
from bimpm_allennlp.modules.backend.lstm import unpadded_lstm
from bimpm_allennlp.modules.backend.onnx_lstm import states_of
from bimpm_allennlp.modules.dropout import Dropout
from bimpm_allennlp.modules.padding import move_back, move_to, places_of_tokens
from bimpm_allennlp.modules.widths import require_mask


class LstmLayer(nn.Module):
    """(batch, steps, input_dim) -> (batch, steps, directions, hidden_size), zero on padding."""

    def __init__(self, input_dim: int, hidden_size: int, bidirectional: bool) -> None:
        super().__init__()
        self.directions = nn.ModuleList(
            nn.LSTM(input_dim, hidden_size, batch_first=True) for _ in range(1 + bidirectional)
        )

    @with_kernel(unpadded_lstm)
    def forward(self, inputs: Tensor, mask: Tensor, frozen: int) -> Tensor:
        """Exact because each direction meets the padding last. Packing would need a host sync."""
        inputs, states = inputs.masked_fill(~mask[..., None], 0), []
        for direction, lstm in enumerate(self.directions):
            places = places_of_tokens(mask, backward=direction == 1)
            states.append(move_back(places, states_of(lstm, move_to(places, inputs))))
        return torch.stack(states, dim=2) * mask[..., None, None]


@Seq2SeqEncoder.register("bimpm_lstm")
class LstmEncoder(Seq2SeqEncoder):
    """
    A state for each token: the forward half, then the backward.

    Registered as a `Seq2SeqEncoder` named "bimpm_lstm". `dropout` acts between layers.
    """

    takes_any_mask = True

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
        require_mask(inputs.shape[:2], mask)
        if not torch.jit.is_tracing() and inputs.shape[2:] != (self._input_dim,):
            raise ValueError(f"expected {self._input_dim} features, not {tuple(inputs.shape)}")
        mask = mask.bool()
        states = self.layers[0](inputs, mask, frozen).flatten(2)
        for layer in list(self.layers)[1:]:
            states = layer(self.dropout(states), mask, 0).flatten(2)
        return states


@Seq2VecEncoder.register("bimpm_lstm")
class LstmSummarizer(Seq2VecEncoder):
    """
    The last state of each direction, joined; zeros for an empty sequence.

    Registered as a `Seq2VecEncoder` named "bimpm_lstm".
    """

    takes_any_mask = True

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
        real = mask.bool().float()
        first, last = real.argmax(1, keepdim=True), real.cumsum(1).argmax(1, keepdim=True)
        is_forward = torch.arange(states.shape[2], device=mask.device) < self._hidden_size
        return states.gather(1, torch.where(is_forward, last, first)[:, None]).squeeze(1)
