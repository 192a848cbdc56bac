from typing import Any, Optional

import torch
from allennlp.common import Lazy
from allennlp.common.checks import ConfigurationError
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from allennlp.modules import Seq2VecEncoder
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForSequenceClassification

from bimpm_allennlp.models.pair_classifier import PairClassifier
from bimpm_allennlp.modules.lstm import LstmSummarizer
from bimpm_allennlp.modules.matcher import BilateralMatcher
from bimpm_allennlp.modules.padding import run_on_padded
from bimpm_allennlp.modules.widths import build_for_width
from bimpm_runtime.encoded import Encoded
from bimpm_runtime.text.pieces import require_room


@Model.register("bimpm_joint_transformer")
class JointTransformer(PairClassifier):
    """
    A BERT-like cross-encoder reads both sentences as one text. With a `matcher`, BiMPM's matching
    and aggregation run over its word states, and their verdict is added to the transformer's own.

    Registered as a `Model` named "bimpm_joint_transformer". It takes the output of the
    "pretrained_transformer_mismatched" indexer for the same `model_name`.
    """

    def __init__(
        self,
        vocab: Vocabulary,
        model_name: str,
        matcher: Optional[Lazy[BilateralMatcher]] = None,
        aggregator: Lazy[Seq2VecEncoder] = Lazy(LstmSummarizer),
        load_weights: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab, **kwargs)
        # One score for two labels, so that a pretrained reranker keeps its head.
        outputs = 1 if len(self.labels) == 2 else len(self.labels)
        config = AutoConfig.from_pretrained(model_name, num_labels=outputs, trust_remote_code=False)
        if load_weights:
            self.transformer = AutoModelForSequenceClassification.from_pretrained(
                model_name, config=config, ignore_mismatched_sizes=True
            ).train()
        else:
            self.transformer = AutoModelForSequenceClassification.from_config(config)
        if getattr(self.transformer.config, "type_vocab_size", 0) < 2:
            raise ConfigurationError(f"{model_name} does not read pairs as BERT does")
        # Saved with the weights, so that overriding `positive_label` cannot invert the model.
        self.scored_label: Tensor
        self.register_buffer("scored_label", torch.eye(2)[self.decision.focus % 2])
        self.matcher: Optional[BilateralMatcher] = None
        if matcher is not None:
            width = self.transformer.config.hidden_size
            self.matcher = build_for_width(matcher, width, bidirectional=False)
            self.aggregator = build_for_width(aggregator, self.matcher.get_output_dim())
            width = len(self.matcher.sides) * self.aggregator.get_output_dim()
            self.output = nn.Linear(width, len(self.labels), bias=False)
            nn.init.zeros_(self.output.weight)  # Training starts from the transformer's answers.

    def encode(self, text: TextFieldTensors) -> Encoded:
        """Nothing is known of one sentence but its pieces, and where each word's first one is."""
        indexed = next((x for x in text.values() if "wordpiece_mask" in x), None)
        if indexed is None or "segment_concat_mask" in indexed:
            raise ConfigurationError(
                'use the "pretrained_transformer_mismatched" indexer, with no max_length'
            )
        layers = [indexed["token_ids"], indexed["wordpiece_mask"], indexed["offsets"]]
        return Encoded(layers, indexed["mask"])

    def compare(self, p: Encoded, q: Encoded) -> Tensor:
        logits, p_words, q_words = self._read_together(p, q)
        if len(self.labels) == 2:
            logits = logits * self.scored_label
        if self.matcher is None:
            return logits
        sides = zip(self.matcher(p_words, p.mask, q_words, q.mask), (p.mask, q.mask), strict=True)
        vectors = [run_on_padded(self.aggregator, x, mask) for x, mask in sides if x is not None]
        return logits + self.output(torch.cat(vectors, dim=1))

    def word_states(self, p: Encoded, q: Encoded) -> list[tuple[Tensor, Tensor]]:
        return [self._read_together(p, q)[1:]]

    def _read_together(self, p: Encoded, q: Encoded) -> tuple[Tensor, Tensor, Tensor]:
        """The transformer's scores, and its last state at each word's first piece."""
        (p_ids, p_real, p_offsets), (q_ids, q_real, q_offsets) = p.layers, q.layers
        # [CLS] P [SEP], then Q [SEP] without its own [CLS].
        real = torch.cat([p_real, q_real[:, 1:]], dim=1)
        lengths, p_lengths = real.sum(1, keepdim=True), p_real.sum(1, keepdim=True)
        pieces = torch.cat([p_ids, q_ids[:, 1:]], dim=1)[real].split(lengths[:, 0].tolist())
        ids = pad_sequence(list(pieces), batch_first=True)
        require_room(ids.shape[1], self.transformer.config.max_position_embeddings)
        places = torch.arange(ids.shape[1], device=ids.device)
        read = self.transformer(
            ids,
            attention_mask=places < lengths,
            token_type_ids=(places >= p_lengths).long(),
            output_hidden_states=True,
        )
        rows = torch.arange(len(ids), device=ids.device)[:, None]
        starts = p_offsets[..., 0].clamp(min=0), q_offsets[..., 0].clamp(min=0) + p_lengths - 1
        return (
            read.logits,
            read.hidden_states[-1][rows, starts[0]],
            read.hidden_states[-1][rows, starts[1]],
        )
