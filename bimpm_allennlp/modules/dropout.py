import torch
from torch import Tensor, nn

from bimpm_allennlp.modules.kernels.dropout import HashedDropout
from bimpm_allennlp.modules.kernels.launch import kernels_suit


class Dropout(nn.Dropout):
    """torch's dropout, with far cheaper random numbers on a CPU."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return inputs
        if self.p == 1 or not kernels_suit(inputs):
            return super().forward(inputs)
        # torch's generator gives the seed, so `torch.manual_seed` still fixes the result.
        return HashedDropout.apply(inputs, self.p, int(torch.randint(2**62, ())))
