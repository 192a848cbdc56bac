from typing import Any, Optional

import torch
from allennlp.common import Lazy
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from allennlp.modules import Seq2VecEncoder, TextFieldEmbedder
from allennlp.nn.util import get_text_field_mask
from torch import Tensor, nn

from bimpm_allennlp.models.pair_classifier import PairClassifier
from bimpm_allennlp.modules.decomposition import Decomposer
from bimpm_allennlp.modules.dropout import Dropout
from bimpm_allennlp.modules.padding import run_on_padded
from bimpm_allennlp.modules.widths import build_for_width
from bimpm_runtime.encoded import Encoded


@Model.register("bimpm_ldc")
class LexicalDecomposition(PairClassifier):
    """
    The paper's L.D.C. baseline: lexical decomposition and composition.

    Registered as a `Model` named "bimpm_ldc". The `composer` sees a word's two parts side by side,
    which for a CNN is the same as two channels.
    """

    stacks_texts = True

    def __init__(
        self,
        vocab: Vocabulary,
        embedder: TextFieldEmbedder,
        composer: Lazy[Seq2VecEncoder],
        decomposer: Optional[Decomposer] = None,
        dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab, **kwargs)
        self.embedder = embedder
        self.decomposer = decomposer or Decomposer()
        self.composer = build_for_width(composer, 2 * embedder.get_output_dim())
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(2 * self.composer.get_output_dim(), len(self.labels))

    def encode(self, text: TextFieldTensors) -> Encoded:
        return Encoded([self.embedder(text)], get_text_field_mask(text))

    def compare(self, p: Encoded, q: Encoded) -> Tensor:
        features = torch.cat([self._compose(p, q), self._compose(q, p)], dim=1)
        return self.output(self.dropout(features))

    def _compose(self, s: Encoded, t: Encoded) -> Tensor:
        parts = self.decomposer(s.layers[0], t.layers[0], t.mask)
        return run_on_padded(self.composer, self.dropout(parts), s.mask)
