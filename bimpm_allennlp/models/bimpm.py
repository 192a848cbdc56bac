from typing import Any, Optional

import torch
from allennlp.common import Lazy
from allennlp.common.checks import ConfigurationError
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from allennlp.modules import FeedForward, Seq2SeqEncoder, Seq2VecEncoder, TextFieldEmbedder
from allennlp.nn import InitializerApplicator
from allennlp.nn.util import get_text_field_mask
from torch import Tensor, nn

from bimpm_allennlp.models.pair_classifier import PairClassifier
from bimpm_allennlp.modules.dropout import Dropout
from bimpm_allennlp.modules.lstm import LstmEncoder, LstmSummarizer
from bimpm_allennlp.modules.matcher import BilateralMatcher
from bimpm_allennlp.modules.padding import run_on_padded
from bimpm_allennlp.modules.stacking import are_stackable, stacked
from bimpm_allennlp.modules.widths import build_for_width
from bimpm_runtime.encoded import Encoded

Matched = list[tuple[Tensor, Tensor]]  # for each side that is described: features and mask
_PAPER_HEAD = Lazy(FeedForward, num_layers=1, hidden_dims=200, activations=nn.Tanh())


@Model.register("bimpm_exact")
class BiMPM(PairClassifier):
    """
    Bilateral multi-perspective matching. The defaults are the paper's, and each part is given
    the width of the part before it.

    Registered as a `Model` named "bimpm_exact".

    # Parameters

    embedder, encoder, matcher, aggregator, head : The paper's five layers. A linear layer to the
        labels follows the head.
    num_context_layers : Stacks this many encoders, each with a matcher of its own.
    word_matcher : Also matches the word representations: each layer, if the embedder has several.
    symmetric : Makes the answer the same when the sentences are swapped.
    dropout : On the output of each layer.
    dropout_before_matching : The paper's way. It lowers every cosine, but only in training; without
        it, the matchers see in training what they will see in use.
    """

    stacks_texts = True

    def __init__(
        self,
        vocab: Vocabulary,
        embedder: TextFieldEmbedder,
        encoder: Lazy[Seq2SeqEncoder] = Lazy(LstmEncoder),
        matcher: Lazy[BilateralMatcher] = Lazy(BilateralMatcher),
        aggregator: Lazy[Seq2VecEncoder] = Lazy(LstmSummarizer),
        head: Lazy[FeedForward] = _PAPER_HEAD,
        num_context_layers: int = 1,
        word_matcher: Optional[Lazy[BilateralMatcher]] = None,
        symmetric: bool = False,
        dropout: float = 0.1,
        dropout_before_matching: bool = True,
        initializer: Optional[InitializerApplicator] = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab, **kwargs)
        if num_context_layers < (word_matcher is None):
            raise ConfigurationError("num_context_layers is at least 1, or 0 with a word_matcher")
        self.embedder: Any = embedder
        self.dropout = Dropout(dropout)
        self.dropout_after_layer = Dropout(dropout * dropout_before_matching)
        self.dropout_before_encoder = Dropout(dropout * (not dropout_before_matching))
        self.symmetric = symmetric

        self._word_layers = getattr(embedder, "num_layers", 1)
        width = embedder.get_output_dim() // self._word_layers
        encoders, matchers = [], []
        if word_matcher is not None:
            for _ in range(self._word_layers):
                matchers.append(self._build_matcher(word_matcher, width, bidirectional=False))
        for _ in range(num_context_layers):
            encoders.append(build_for_width(encoder, width))
            width = encoders[-1].get_output_dim()
            matchers.append(self._build_matcher(matcher, width, encoders[-1].is_bidirectional()))
        self.encoders, self.matchers = nn.ModuleList(encoders), nn.ModuleList(matchers)

        sides = matchers[0].sides
        if any(other.sides != sides for other in matchers):
            raise ConfigurationError("matcher and word_matcher must describe the same sides")
        self.aggregator = build_for_width(aggregator, sum(m.get_output_dim() for m in matchers))
        self.head = build_for_width(head, len(sides) * self.aggregator.get_output_dim())
        self.output = nn.Linear(self.head.get_output_dim(), len(self.labels))
        if initializer is not None:
            initializer(self)

    def encode(self, text: TextFieldTensors) -> Encoded:
        return self.represent_context(self.represent_words(text))

    def compare(self, p: Encoded, q: Encoded) -> Tensor:
        return self.predict(self.aggregate(self.match(p, q)))

    def represent_words(self, text: TextFieldTensors) -> Encoded:
        words = self.dropout_after_layer(self.embedder(text))
        layers = words.chunk(self._word_layers, dim=2) if self._word_layers > 1 else [words]
        return Encoded([layer.contiguous() for layer in layers], get_text_field_mask(text))

    def represent_context(self, words: Encoded) -> Encoded:
        layers = list(words.layers)
        frozen = 0
        if self.training and hasattr(self.embedder, "get_frozen_dim"):
            frozen = self.embedder.get_frozen_dim()
        for encoder in self.encoders:
            inputs = self.dropout_before_encoder(layers[-1])
            if isinstance(encoder, LstmEncoder):
                states = encoder(inputs, words.mask, frozen)
            else:
                states = run_on_padded(encoder, inputs, words.mask)
            layers.append(self.dropout_after_layer(states))
            frozen = 0
        return Encoded(layers[-len(self.matchers) :], words.mask)

    def match(self, p: Encoded, q: Encoded) -> Matched:
        by_layer = [
            matcher(p_layer, p.mask, q_layer, q.mask)
            for matcher, p_layer, q_layer in zip(self.matchers, p.layers, q.layers, strict=True)
        ]
        return [
            (self.dropout(torch.cat(features, dim=2) if len(features) > 1 else features[0]), mask)
            for features, mask in zip(zip(*by_layer, strict=True), (p.mask, q.mask), strict=True)
            if features[0] is not None
        ]

    def aggregate(self, matched: Matched) -> Tensor:
        if len(matched) == 2 and are_stackable(matched[0][0], matched[1][0]):
            vectors = list(run_on_padded(self.aggregator, *map(stacked, *matched)).chunk(2))
        else:
            vectors = [run_on_padded(self.aggregator, features, mask) for features, mask in matched]
        if self.symmetric:
            vectors = [vectors[0] + vectors[1], (vectors[0] - vectors[1]).abs()]
        return self.dropout(torch.cat(vectors, dim=1))

    def predict(self, matching_vector: Tensor) -> Tensor:
        return self.output(self.dropout(self.head(matching_vector)))

    def _build_matcher(
        self, matcher: Lazy[BilateralMatcher], width: int, bidirectional: bool
    ) -> BilateralMatcher:
        # AllenNLP warns of a setting that it is given twice.
        implied = (
            {"share_sides": True} if self.symmetric and "share_sides" not in matcher._params else {}
        )
        built = build_for_width(matcher, width, bidirectional=bidirectional, **implied)
        if self.symmetric and not (built.share_sides and len(built.sides) == 2):
            raise ConfigurationError("a symmetric model matches both sides, with shared weights")
        return built
