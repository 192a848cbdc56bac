from typing import Any

import torch
from allennlp.common import Lazy
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from allennlp.modules import Seq2VecEncoder, TextFieldEmbedder
from allennlp.nn.util import get_text_field_mask
from torch import Tensor, nn

from bimpm_allennlp.models.pair_classifier import PairClassifier
from bimpm_allennlp.modules.cosine import MultiPerspectiveCosine
from bimpm_allennlp.modules.dropout import Dropout
from bimpm_allennlp.modules.padding import run_on_padded
from bimpm_allennlp.modules.widths import build_for_width
from bimpm_runtime.encoded import Encoded

_INITIAL_SLOPE = 8.0


@Model.register("bimpm_sentence_vectors")
class SentenceVectorModel(PairClassifier):
    """
    The paper's Siamese and multi-perspective baselines: one vector a sentence, their cosine, and a
    linear layer. `num_perspectives` is 0 for the plain cosine.

    Registered as a `Model` named "bimpm_sentence_vectors".
    """

    stacks_texts = True

    def __init__(
        self,
        vocab: Vocabulary,
        embedder: TextFieldEmbedder,
        encoder: Lazy[Seq2VecEncoder],
        num_perspectives: int = 0,
        dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab, **kwargs)
        self.embedder = embedder
        self.dropout = Dropout(dropout)
        self.encoder = build_for_width(encoder, embedder.get_output_dim())
        self.cosine = MultiPerspectiveCosine(self.encoder.get_output_dim(), num_perspectives)
        self.output = nn.Linear(self.cosine.num_features, len(self.labels))
        # A cosine spans so little that, from a small slope, confidence takes epochs to grow.
        with torch.no_grad():
            self.output.weight[self.decision.focus] += _INITIAL_SLOPE / self.cosine.num_features
            self.output.bias[self.decision.focus] -= _INITIAL_SLOPE * 0.75

    def encode(self, text: TextFieldTensors) -> Encoded:
        words, mask = self.embedder(text), get_text_field_mask(text)
        return Encoded([words, run_on_padded(self.encoder, self.dropout(words), mask)], mask)

    def compare(self, p: Encoded, q: Encoded) -> Tensor:
        # The batch of vectors is matched as the tokens of one sentence.
        u, v = (side.layers[-1].to(self.output.weight.dtype)[None, None] for side in (p, q))
        with torch.autocast(u.device.type, enabled=False):
            return self.output(self.cosine(u, v)[0, 0])
