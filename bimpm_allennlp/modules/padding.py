"""Makes any of AllenNLP's encoders safe for empty sentences and blind to padding."""

import torch
from allennlp.modules.seq2vec_encoders import CnnEncoder
from torch import Tensor, nn

from bimpm_allennlp.modules.cnn import CnnSummarizer
from bimpm_allennlp.modules.lstm import LstmEncoder, LstmSummarizer


def run_on_padded(encoder: nn.Module, inputs: Tensor, mask: Tensor, frozen: int = 0) -> Tensor:
    if isinstance(encoder, LstmEncoder):
        return encoder(inputs, mask, frozen)
    if isinstance(encoder, LstmSummarizer | CnnSummarizer):
        return encoder(inputs, mask)
    # Most encoders fail on an empty row, and a convolution on a row shorter than its window.
    # Such a row is filled up with zero vectors, whatever else is in the batch.
    shortest = max(encoder._ngram_filter_sizes) if isinstance(encoder, CnnEncoder) else 1
    inputs = nn.functional.pad(inputs * mask[..., None], (0, 0, 0, shortest - 1))
    lengths = mask.sum(1, keepdim=True).clamp(min=shortest)
    return encoder(inputs, torch.arange(inputs.shape[1], device=mask.device) < lengths)
