import numpy as np
import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """torch's dropout, with several times cheaper random numbers on a CPU."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training or not 0 < self.p < 1 or inputs.device.type != "cpu":
            return super().forward(inputs)
        # torch's generator gives the seed, so `torch.manual_seed` still fixes the result.
        generator = np.random.SFC64(int(torch.randint(2**62, ())))
        draws = generator.random_raw(inputs.numel() // 4 + 1).view(np.uint16)[: inputs.numel()]
        dropped = min(round(self.p * 2**16), 2**16 - 1)
        scale = np.multiply(draws >= dropped, np.float32(2**16 / (2**16 - dropped)))
        return inputs * torch.from_numpy(scale).view(inputs.shape).to(inputs.dtype)
