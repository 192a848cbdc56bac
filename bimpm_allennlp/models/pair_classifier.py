import logging
from dataclasses import dataclass
from typing import Any, Optional

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from torch import Tensor

from bimpm_allennlp.labels import NO_LABEL, clean_label, guess_positive
from bimpm_allennlp.metrics.scoreboard import Scoreboard
from bimpm_allennlp.models.losses import listwise_loss, pointwise_loss

logger = logging.getLogger(__name__)
Metadata = Optional[list[dict[str, Any]]]


@dataclass
class Encoded:
    """What a model knows of a sentence before it meets the other. Tensors are batch-first."""

    layers: list[Tensor]
    mask: Tensor

    def select(self, rows: Tensor) -> "Encoded":
        """These sentences of the batch, with no more padding than they need."""
        length = 1 + max(self.mask[rows].any(0).nonzero()[-1:, 0].tolist(), default=0)

        def chosen(tensor: Tensor) -> Tensor:
            by_token = tensor is self.mask or tensor.shape[:-1] == self.mask.shape
            return (tensor[:, :length] if by_token else tensor).index_select(0, rows)

        return Encoded(list(map(chosen, self.layers)), chosen(self.mask))


class PairClassifier(Model):
    """
    Labels, loss, metrics and readable output for any model of two sentences.

    A subclass gives `encode` and `compare`.

    # Parameters

    positive_label : The label that means a match, for `f1`, the threshold and ranking. Usual
        names, such as `1`, `yes` and `duplicate`, are recognised.
    loss : "pointwise" (the paper's) or "listwise" (over each question's candidates).
    trec_files : Evaluation writes this path with `.run` and `.qrels` added.
    """

    default_predictor = "bimpm_allennlp.PairPredictor"

    def __init__(
        self,
        vocab: Vocabulary,
        positive_label: Optional[str] = None,
        loss: str = "pointwise",
        trec_files: Optional[str] = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab, **kwargs)
        self.labels = list(vocab.get_token_to_index_vocabulary("labels"))
        if len(self.labels) < 2:
            raise ConfigurationError(f"training needs two labels or more, but has {self.labels}")
        if loss not in ("pointwise", "listwise"):
            raise ConfigurationError(f'loss must be "pointwise" or "listwise", not {loss!r}')
        self._loss = loss
        self.positive = self._find_positive(positive_label)
        # Two unfamiliar labels still get an F1 and a threshold: those of the rarer one.
        self.focus = 1 if self.positive is None else self.positive
        self._scoreboard = Scoreboard(len(self.labels), self.focus, trec_files)
        # The log-odds of label 1 above which a two-class pair gets it, whichever is positive.
        self.threshold: Tensor
        self.register_buffer("threshold", torch.tensor(0.0))
        self.chooses_threshold = False

    def encode(self, text: TextFieldTensors) -> Encoded:
        raise NotImplementedError

    def compare(self, p: Encoded, q: Encoded) -> Tensor:
        """The logits, (batch, labels)."""
        raise NotImplementedError

    def word_states(self, p: Encoded, q: Encoded) -> list[tuple[Tensor, Tensor]]:
        """The layers of both sentences whose cosines show which words match."""
        return [(u, v) for u, v in zip(p.layers, q.layers, strict=True) if u.dim() == 3]

    def forward(
        self,
        premise: TextFieldTensors,
        hypothesis: TextFieldTensors,
        label: Optional[Tensor] = None,
        metadata: Metadata = None,
    ) -> dict[str, Tensor]:
        return self.judge(
            self.compare(self.encode(premise), self.encode(hypothesis)), label, metadata
        )

    def judge(
        self, logits: Tensor, label: Optional[Tensor], metadata: Metadata
    ) -> dict[str, Tensor]:
        """The output of `forward`. With labels, it has the loss, and the metrics are updated."""
        logits = logits.float()
        output = {"logits": logits, "probabilities": logits.softmax(1)}
        if label is not None:
            output["loss"] = self._compute_loss(logits, label, metadata)
            self._record(logits.detach(), label, metadata or [{}] * len(label))
        return output

    def choose_labels(self, logits: Tensor) -> Tensor:
        if len(self.labels) > 2:
            return logits.argmax(1)
        return (log_odds(logits, 1) > self.threshold).long()

    def match_scores(self, logits: Tensor) -> Tensor:
        """Log-odds to rank candidates on. Probabilities would saturate into ties."""
        if self.positive is None:
            raise ConfigurationError(
                f"ranking needs to know which of {self.labels[:20]} means a match: add "
                """-o '{"model.positive_label": "LABEL"}', or in Python the same as `overrides`"""
            )
        return log_odds(logits, self.positive)

    def make_output_human_readable(self, output_dict: dict[str, Any]) -> dict[str, Any]:
        logits = output_dict["logits"].detach()
        output_dict["label"] = [self.labels[k] for k in self.choose_labels(logits).tolist()]
        output_dict["probabilities"] = [
            dict(zip(self.labels, row, strict=True)) for row in logits.double().softmax(1).tolist()
        ]
        return output_dict

    def get_metrics(self, reset: bool = False) -> dict[str, float]:
        if not reset:
            return self._scoreboard.so_far()
        measures, threshold = self._scoreboard.close()
        if threshold is not None:
            self.threshold.fill_(threshold if self.focus == 1 else -threshold)
        return measures

    def _find_positive(self, named: Optional[str]) -> Optional[int]:
        if named is None:
            label = guess_positive(self.labels)
            logger.info("Labels: %s. The one that means a match: %r.", self.labels[:20], label)
        else:
            label = named if named in self.labels else clean_label(named)
            if label not in self.labels:
                raise ConfigurationError(
                    f"positive_label {named!r} is not among {self.labels[:20]}"
                )
        return None if label is None else self.labels.index(label)

    def _compute_loss(self, logits: Tensor, label: Tensor, metadata: Metadata) -> Tensor:
        if self._loss == "listwise" and metadata and all("group" in x for x in metadata):
            groups = [x["group"] for x in metadata]
            return listwise_loss(self.match_scores(logits), label == self.focus, groups)
        if self._loss == "listwise" and self.training:
            raise ConfigurationError("the listwise loss needs a question or group column")
        return pointwise_loss(logits, label)

    def _record(self, logits: Tensor, label: Tensor, metadata: list[dict[str, Any]]) -> None:
        gold = label.cpu().numpy()
        if gold[0] == NO_LABEL:
            return
        if self.chooses_threshold and not self.training and len(self.labels) == 2:
            self._scoreboard.add_undecided(log_odds(logits, self.focus).cpu().numpy(), gold)
        else:
            self._scoreboard.add_decisions(self.choose_labels(logits).cpu().numpy(), gold)
        if any("group" in x for x in metadata):
            margins = self.match_scores(logits)  # An unclear label fails at the first batch.
            if not self.training:
                self._scoreboard.add_candidates(margins.cpu().numpy(), gold, metadata)


def log_odds(logits: Tensor, label: int) -> Tensor:
    others = torch.cat([logits[:, :label], logits[:, label + 1 :]], dim=1)
    return logits[:, label] - others.logsumexp(1)
