"""A layer that treats both sentences alike is faster on one batch of them than on two."""

from operator import itemgetter

import torch
from allennlp.data import TextFieldTensors
from torch import Tensor, nn

from bimpm_allennlp.modules.backend.choice import makes_a_graph
from bimpm_allennlp.modules.pretrained import PieceVectors
from bimpm_allennlp.modules.word_embedder import WordEmbedder
from bimpm_runtime.encoded import Encoded

_MOST_LOPSIDED = 3  # Beyond this ratio of lengths, the padding costs more than stacking saves.


def suits_stacking(embedder: object) -> bool:
    """These are given ids that are padded with zeros, and spend little on padding."""
    return isinstance(embedder, WordEmbedder | PieceVectors)


def are_stackable(first: Tensor, second: Tensor) -> bool:
    """Both are (batch, tokens, ...). A traced graph has to suit any lengths."""
    if makes_a_graph():
        return False
    shorter, longer = sorted((first.shape[1], second.shape[1]))
    return len(first) == len(second) and longer <= _MOST_LOPSIDED * shorter


def stacked(first: Tensor, second: Tensor) -> Tensor:
    """One batch after the other, padded with zeros to the larger of each size."""
    sizes = list(map(max, first.shape, second.shape))

    def filled_up(batch: Tensor) -> Tensor:
        margins = [x for size, own in zip(sizes, batch.shape, strict=True) for x in (size - own, 0)]
        return nn.functional.pad(batch, margins[::-1]) if any(margins) else batch

    return torch.cat([filled_up(first), filled_up(second)])


def stacked_texts(first: TextFieldTensors, second: TextFieldTensors) -> TextFieldTensors:
    return {
        indexer: {name: stacked(ids, second[indexer][name]) for name, ids in tensors.items()}
        for indexer, tensors in first.items()
    }


def unstacked(both: Encoded, lengths: list[int]) -> list[Encoded]:
    """The two batches again, each with its own number of tokens."""

    def halves(layer: Tensor) -> list[Tensor]:
        by_token = (layer.dim() > 2 or layer.dtype == torch.bool) and layer.shape[1] == max(lengths)
        parts = zip(layer.chunk(2), lengths, strict=True)
        return [half[:, :length] if by_token else half for half, length in parts]

    pairs = both.map(halves)
    return [pairs.map(itemgetter(side)) for side in range(2)]
