from collections.abc import Sequence
from typing import Optional

import torch
from allennlp.modules import Seq2VecEncoder
from allennlp.nn import Activation
from torch import Tensor, nn

from bimpm_allennlp.modules.backend.choice import with_kernel
from bimpm_allennlp.modules.backend.cnn import unpadded_cnn
from bimpm_allennlp.modules.padding import move_to, places_of_tokens


@Seq2VecEncoder.register("bimpm_cnn")
class CnnSummarizer(Seq2VecEncoder):
    """
    Each filter's strongest response over the windows of a sentence: AllenNLP's `cnn`, as one matrix
    product. A sentence shorter than a window is filled up with zero vectors.

    Registered as a `Seq2VecEncoder` named "bimpm_cnn". The `activation`, ReLU by default, acts
    after the maximum, which is the same for any rising function. `output_dim` adds a linear layer.
    """

    takes_any_mask = True

    def __init__(
        self,
        input_dim: int,
        num_filters: int,
        windows: Sequence[int] = (1, 2, 3),
        activation: Optional[Activation] = None,
        output_dim: Optional[int] = None,
    ) -> None:
        super().__init__()
        self.windows = list(windows)
        # One block of filters for each place in each window.
        self.filters = nn.Linear(input_dim, sum(windows) * num_filters, bias=False)
        self.bias = nn.Parameter(torch.zeros(len(windows) * num_filters))
        self.activation = activation or nn.ReLU()
        self.projection = nn.Linear(len(self.bias), output_dim) if output_dim else nn.Identity()
        self._output_dim = output_dim or len(self.bias)

    def get_input_dim(self) -> int:
        return self.filters.in_features

    def get_output_dim(self) -> int:
        return self._output_dim

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        return self.projection(self.activation(self._strongest(inputs, mask.bool()) + self.bias))

    @with_kernel(unpadded_cnn, has_second_derivative=True)
    def _strongest(self, inputs: Tensor, mask: Tensor) -> Tensor:
        inputs = move_to(places_of_tokens(mask), inputs * mask[..., None])
        blocks = iter(self.filters(inputs).chunk(sum(self.windows), dim=2))
        starts = torch.arange(mask.shape[1], device=mask.device)
        strongest = []
        for window in self.windows:
            responses = next(blocks)
            for place in range(1, window):
                responses = responses + nn.functional.pad(next(blocks), (0, 0, 0, place))[:, place:]
            beyond = starts > (mask.sum(1, keepdim=True) - window).clamp(min=0)
            strongest.append(responses.masked_fill(beyond[..., None], -torch.inf).max(1).values)
        return torch.cat(strongest, dim=1)
