import logging
from typing import Any

import torch
from allennlp.common import Params
from allennlp.training import GradientDescentTrainer, Trainer

from bimpm_allennlp.modules.backend.large_products import processor_has_bfloat16

logger = logging.getLogger(__name__)


@Trainer.register("bimpm_bfloat16")
class Bfloat16Trainer(GradientDescentTrainer):
    """
    Trains with the large matrix products in bfloat16, on a processor that has it. AllenNLP's own
    `use_amp` is for GPUs alone. Weights, recurrences, cosines and validation stay in float32.

    Registered as a `Trainer` named "bimpm_bfloat16".
    """

    @classmethod
    def from_params(cls, params: Params, **extras: Any) -> Trainer:  # type: ignore[override]
        """A `constructor` named when registering would not serve the class's full name."""
        ways = dict.fromkeys(
            ["constructor_to_call", "constructor_to_inspect"], cls.from_partial_objects
        )
        return super().from_params(params, **{**extras, **ways})

    def train(self) -> dict[str, Any]:
        self._in_bfloat16 = processor_has_bfloat16()
        if not self._in_bfloat16:
            logger.warning("This processor has no bfloat16, so training uses float32.")
        return super().train()

    def batch_outputs(self, batch: Any, for_training: bool) -> dict[str, torch.Tensor]:
        with torch.autocast("cpu", torch.bfloat16, enabled=for_training and self._in_bfloat16):
            return super().batch_outputs(batch, for_training)
