from typing import Any

from allennlp.commands.train import TrainModel
from allennlp.common import Params

from bimpm_allennlp.errors import InputError


@TrainModel.register("bimpm_hold_out")
class TrainWithHoldOut(TrainModel):
    """
    Validates on a seeded part of the training file when the config has no `validation_data_path`.

    Registered as a `TrainModel` (a config's top-level `type`) named "bimpm_hold_out".
    """

    @classmethod
    def from_params(  # type: ignore[override]
        cls, params: Params, constructor_to_call: Any = None, constructor_to_inspect: Any = None,
        **extras: Any,
    ) -> TrainModel:  # fmt: skip
        path = params.get("train_data_path", None)
        if not path:
            raise InputError("""name your file of pairs: -o '{train_data_path: "pairs.csv"}'""")
        if not params.get("validation_data_path", None):
            params["train_data_path"] = {"file": path, "part": "train"}
            params["validation_data_path"] = {"file": path, "part": "held_out"}
        return TrainModel.from_params(params, **extras)
