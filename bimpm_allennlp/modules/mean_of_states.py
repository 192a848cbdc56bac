import torch
from allennlp.common import Lazy
from allennlp.modules import Seq2SeqEncoder, Seq2VecEncoder
from torch import Tensor

from bimpm_allennlp.modules.padding import run_on_padded
from bimpm_allennlp.modules.widths import build_for_width


@Seq2VecEncoder.register("bimpm_mean_of_states")
class MeanOfStates(Seq2VecEncoder):
    """
    The mean of an encoder's states and, `with_maximum`, their maximum beside it.

    Registered as a `Seq2VecEncoder` named "bimpm_mean_of_states". An empty sentence is read as
    one zero vector.
    """

    takes_any_mask = True

    def __init__(
        self, input_dim: int, encoder: Lazy[Seq2SeqEncoder], with_maximum: bool = False
    ) -> None:
        super().__init__()
        self.encoder = build_for_width(encoder, input_dim)
        self.with_maximum = with_maximum

    def get_input_dim(self) -> int:
        return self.encoder.get_input_dim()

    def get_output_dim(self) -> int:
        return self.encoder.get_output_dim() * (1 + self.with_maximum)

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        mask = mask.bool()
        inputs = inputs * mask[..., None]
        is_first = torch.arange(mask.shape[1], device=mask.device) == 0
        mask = mask | (is_first & (mask.sum(1, keepdim=True) == 0))
        states = run_on_padded(self.encoder, inputs, mask) * mask[..., None]
        mean = states.sum(1) / mask.sum(1, keepdim=True)
        if not self.with_maximum:
            return mean
        maximum = torch.where(mask[..., None], states, states.new_full((), -torch.inf)).amax(1)
        return torch.cat([mean, maximum], dim=1)
