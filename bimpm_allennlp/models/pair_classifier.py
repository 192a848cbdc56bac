import logging
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, Optional

import numpy as np
import torch
from allennlp.common import Params
from allennlp.common.checks import ConfigurationError
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from allennlp.nn.util import get_text_field_mask
from torch import Tensor

from bimpm_allennlp.losses import Loss, PointwiseLoss, ScoredBatch
from bimpm_allennlp.metrics.scoreboard import Scoreboard
from bimpm_allennlp.models.warm_start import prepare_warm_start
from bimpm_allennlp.modules.stacking import are_stackable, stacked_texts, suits_stacking, unstacked
from bimpm_runtime.decision import Blend, Decision
from bimpm_runtime.encoded import Encoded
from bimpm_runtime.errors import InputError
from bimpm_runtime.labels import clean_label, guess_positive

logger = logging.getLogger(__name__)
Metadata = Optional[list[dict[str, Any]]]


class PairClassifier(Model):
    """
    Wires any model of two sentences to its loss, its measures and its `decision`.

    A subclass gives `encode` and `compare`. It may refine `word_states`, for explanations.

    # Parameters

    positive_label : The label that means a match, for `f1`, the threshold and ranking. Usual
        names, such as `1`, `yes` and `duplicate`, are recognised.
    loss : A `Loss` or its name. By default, the paper's cross entropy.
    target, scale : What the labels are. Training copies them from the reader. A number is learnt
        as the share of the label `1` beside `0`, so one model serves every target.
    threshold, precision : For a loaded model of two classes, in the place of its own threshold.
    blend : How an index scores a pair. Training fits it, and null leaves the model's own score.
    trec_files : Evaluation writes this path with `.run` and `.qrels` added.
    """

    default_predictor = "bimpm_allennlp.PairPredictor"
    # Whether training may give `encode` the premises and the hypotheses as one batch.
    stacks_texts = False

    def __init__(
        self,
        vocab: Vocabulary,
        positive_label: Optional[str] = None,
        loss: Optional[Loss] = None,
        trec_files: Optional[str] = None,
        target: str = "classes",
        scale: Optional[list[float]] = None,
        threshold: Optional[float] = None,
        precision: Optional[float] = None,
        blend: Optional[list[float]] = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab, **kwargs)
        if target != "classes" and not vocab.get_token_to_index_vocabulary("labels"):
            vocab.add_tokens_to_namespace(["0", "1"], "labels")
        self.target = target
        self._asked = threshold, precision
        self.labels = list(vocab.get_token_to_index_vocabulary("labels"))
        if len(self.labels) < 2:
            raise ConfigurationError(f"training needs two labels or more, but has {self.labels}")
        self.loss = Loss.by_name(loss)() if isinstance(loss, str) else loss or PointwiseLoss()
        positive = self._find_positive(positive_label)
        if blend and len(blend) != len(Blend._fields):
            raise ConfigurationError(f"blend is null, or a list of {Blend._fields}")
        offsets = [0.0] * len(self.labels)
        self.decision = Decision(
            self.labels, positive, 1.0, offsets, scale=scale, blend=blend or ()
        )
        self.scoreboard = Scoreboard(target, trec_files)

    @classmethod
    def from_params(cls, params: Params, *arguments: Any, **extras: Any) -> Any:
        if "initializer" in params:
            prepare_warm_start(params.params, extras["vocab"])
        return super().from_params(params, *arguments, **extras)

    def encode(self, text: TextFieldTensors) -> Encoded:
        raise NotImplementedError

    def compare(self, p: Encoded, q: Encoded) -> Tensor:
        """The logits, (batch, labels)."""
        raise NotImplementedError

    def word_states(self, p: Encoded, q: Encoded) -> list[tuple[Tensor, Tensor]]:
        """The layers of both sentences whose cosines show which words match."""
        return [(u, v) for u, v in zip(p.layers, q.layers, strict=True) if u.dim() == 3]

    def training_on(self, batches: Iterable[dict[str, Any]]) -> AbstractContextManager:
        """Training runs inside this, so that a model can first look at its data."""
        return nullcontext()

    def forward(
        self,
        premise: TextFieldTensors,
        hypothesis: TextFieldTensors,
        label: Optional[Tensor] = None,
        metadata: Metadata = None,
    ) -> dict[str, Tensor]:
        logits = self.compare(*self._encode_both(premise, hypothesis)).float()
        output = {"logits": logits, "probabilities": self.calibrated(logits).softmax(1)}
        if label is not None:
            output["loss"] = self.learn_from(logits, label, metadata or [{}] * len(label))
        return output

    def _encode_both(self, p: TextFieldTensors, q: TextFieldTensors) -> Sequence[Encoded]:
        """Together only in training: AllenNLP's interpreters expect the embedder to run twice."""
        if self.training and self.stacks_texts and suits_stacking(self.embedder):
            masks = get_text_field_mask(p), get_text_field_mask(q)
            if are_stackable(*masks):
                return unstacked(self.encode(stacked_texts(p, q)), [x.shape[1] for x in masks])
        return self.encode(p), self.encode(q)

    def calibrated(self, logits: Tensor) -> Tensor:
        return self.decision.slope * logits + logits.new_tensor(self.decision.offsets)

    def shares_of(self, targets: np.ndarray) -> np.ndarray:
        """What the probabilities should be, (pairs, labels)."""
        if targets.dtype.kind == "i":
            if self.target != "classes":
                raise InputError(f"this model gives {self.target}, and the labels are classes")
            return np.eye(len(self.labels))[targets]
        if self.target == "classes":
            raise InputError(
                "the labels are numbers, and this model gives classes. Give the config the type "
                '"bimpm_allennlp.PairTraining", or set the reader\'s target to "classes"'
            )
        low, high = self.decision.scale or (0, 1)
        match = ((targets - low) / (high - low)).clip(0, 1)[:, None]
        return np.where(np.arange(2) == self.decision.focus, match, 1 - match)

    def make_output_human_readable(self, output_dict: dict[str, Any]) -> dict[str, Any]:
        answers = self.decision.answers(output_dict["logits"].detach().cpu().numpy())
        for key in answers[0]:
            output_dict[key] = [answer[key] for answer in answers]
        return output_dict

    def get_metrics(self, reset: bool = False) -> dict[str, float]:
        board = self.scoreboard
        return board.close(self.decision, self.training) if reset else board.so_far()

    def get_extra_state(self) -> Tensor:
        """What training fitted of the decision is saved with the weights that it was fitted to."""
        fitted = self.decision
        numbers = fitted.threshold, fitted.slope, *fitted.offsets, *fitted.cuts
        return torch.tensor(numbers, dtype=torch.float64)

    def set_extra_state(self, state: Any) -> None:
        threshold, slope, *rest = state.tolist()
        offsets, cuts = rest[: len(self.labels)], rest[len(self.labels) :]
        fitted = replace(
            self.decision, threshold=threshold, slope=slope, offsets=offsets, cuts=cuts
        )
        self.decision = fitted.as_asked(*self._asked)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        # An archive of format 1 has a threshold, and no calibration.
        if (threshold := state.pop(f"{prefix}threshold", None)) is not None:
            uncalibrated = [float(threshold), 1] + [0] * len(self.labels)
            state[f"{prefix}_extra_state"] = torch.tensor(uncalibrated)
        super()._load_from_state_dict(state, prefix, *rest)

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

    def learn_from(self, logits: Tensor, label: Tensor, metadata: list[dict[str, Any]]) -> Tensor:
        """Records the batch for the measures, and gives its loss."""
        scores, gold = logits.detach().cpu().numpy(), label.cpu().numpy()
        if np.isnan(gold[0]):  # A process with no pairs left still takes its turn.
            return 0 * logits.sum()
        shares = self.shares_of(gold)
        for row, of_pair in enumerate(metadata):
            if "shares" in of_pair:
                shares[row] = of_pair["shares"]
        targets = logits.new_tensor(shares)
        self.scoreboard.add(self.decision, scores, gold)
        groups = [x["group"] for x in metadata if "group" in x]
        positive = self.decision.require_positive() if groups else self.decision.focus
        if groups and not self.training:
            self.scoreboard.add_candidates(self.decision, scores, gold, metadata)
        has_groups = len(groups) == len(gold)
        return self.loss(ScoredBatch(logits, targets, positive, groups if has_groups else None))
