from collections.abc import Callable, Sequence

import torch
from allennlp.nn.util import move_to_device
from torch import Tensor

from bimpm_allennlp.data.indexer import index_sentences
from bimpm_allennlp.data.readers.pair_reader import PairReader
from bimpm_allennlp.models.pair_classifier import Encoded, PairClassifier
from bimpm_allennlp.text.batching import Example, batches_by_length
from bimpm_allennlp.text.splitter import Words


class Scorer:
    """Runs a model over split texts in batches of similar length, and keeps their order."""

    def __init__(self, model: PairClassifier, reader: PairReader, batch_size: int) -> None:
        self.model = model
        self.reader = reader
        self.batch_size = batch_size

    @torch.no_grad()
    def encode(self, sentences: Sequence[Words]) -> Encoded:
        text = index_sentences(sentences, self.reader.token_indexers, self.model.vocab)
        return self.model.encode(move_to_device(text, self.model.threshold.device))

    def logits(self, examples: Sequence[Example]) -> Tensor:
        return self._in_batches(examples, lambda batch: self.encode([x.premise for x in batch]))

    def logits_against(self, query: Words, candidates: Sequence[Words]) -> Tensor:
        encoded = self.encode([query])
        examples = [Example(query, candidate) for candidate in candidates]
        return self._in_batches(examples, lambda batch: encoded.repeated(len(batch)))

    @torch.no_grad()
    def _in_batches(
        self, examples: Sequence[Example], encode_premises: Callable[[list[Example]], Encoded]
    ) -> Tensor:
        logits = torch.empty(
            len(examples), len(self.model.labels), device=self.model.threshold.device
        )
        for indices in batches_by_length(examples, self.batch_size):
            batch = [examples[index] for index in indices]
            hypotheses = self.encode([x.hypothesis for x in batch])
            logits[indices] = self.model.compare(encode_premises(batch), hypotheses).float()
        return logits
