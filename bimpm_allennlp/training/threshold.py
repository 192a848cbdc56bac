from typing import Any

from allennlp.training import GradientDescentTrainer, TrainerCallback


@TrainerCallback.register("bimpm_threshold")
class ChooseThreshold(TrainerCallback):
    """
    Has each validation pass choose a two-class model's threshold, which is saved with the weights.
    Any other evaluation, a test set's included, leaves it alone.

    Registered as a `TrainerCallback` named "bimpm_threshold".
    """

    def on_start(self, trainer: GradientDescentTrainer, *_: Any, **__: Any) -> None:
        trainer.model.chooses_threshold = True  # type: ignore[assignment]

    def on_end(self, trainer: GradientDescentTrainer, *_: Any, **__: Any) -> None:
        trainer.model.chooses_threshold = False  # type: ignore[assignment]
