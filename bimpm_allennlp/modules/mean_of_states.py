from allennlp.common import Lazy
from allennlp.modules import Seq2SeqEncoder, Seq2VecEncoder
from torch import Tensor

from bimpm_allennlp.modules.padding import run_on_padded
from bimpm_allennlp.modules.widths import build_for_width


@Seq2VecEncoder.register("bimpm_mean_of_states")
class MeanOfStates(Seq2VecEncoder):
    """The mean of an encoder's states. Registered as "bimpm_mean_of_states"."""

    def __init__(self, input_dim: int, encoder: Lazy[Seq2SeqEncoder]) -> None:
        super().__init__()
        self.encoder = build_for_width(encoder, input_dim)

    def get_input_dim(self) -> int:
        return self.encoder.get_input_dim()

    def get_output_dim(self) -> int:
        return self.encoder.get_output_dim()

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        states = run_on_padded(self.encoder, inputs, mask) * mask[..., None]
        return states.sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
