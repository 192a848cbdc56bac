"""
A registered AllenNLP model of your own, around the matcher, with a strategy of your own.

    allennlp train examples/own_model.jsonnet -s runs/own --include-package examples.own_model
"""

import torch
from allennlp.models import Model
from allennlp.modules import TextFieldEmbedder
from allennlp.nn.util import get_text_field_mask, masked_mean

from bimpm_allennlp import BilateralMatcher, Encoded, MatchingStrategy, PairClassifier


@MatchingStrategy.register("softmax_attentive")
class SoftmaxAttentive(MatchingStrategy):
    """Matches each token with a softmax-weighted mean of the other sentence."""

    def forward(self, pair):
        scores = (10 * pair.similarity).masked_fill(~pair.q_mask[:, None], -1e4)
        return self.cosine(pair.p, scores.softmax(3) @ pair.q)


@Model.register("word_overlap")
class WordOverlap(PairClassifier):
    """`PairClassifier` brings the loss, the metrics and the predictor."""

    def __init__(self, vocab, embedder: TextFieldEmbedder, matcher: BilateralMatcher, **kwargs):
        super().__init__(vocab, **kwargs)
        self.embedder = embedder
        self.matcher = matcher
        self.output = torch.nn.Linear(2 * matcher.get_output_dim(), len(self.labels))

    def encode(self, text):
        return Encoded([self.embedder(text)], get_text_field_mask(text))

    def compare(self, p, q):
        features = self.matcher(p.layers[0], p.mask, q.layers[0], q.mask)
        means = [
            masked_mean(side, mask[..., None], dim=1)
            for side, mask in zip(features, (p.mask, q.mask), strict=True)
        ]
        return self.output(torch.cat(means, dim=1))
