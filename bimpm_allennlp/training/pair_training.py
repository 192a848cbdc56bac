import logging
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Optional

import torch
from allennlp.commands import train
from allennlp.commands.train import TrainModel
from allennlp.common import Params
from allennlp.common.checks import ConfigurationError
from allennlp.common.params import with_overrides
from allennlp.common.util import is_distributed
from allennlp.models.archival import load_archive
from allennlp.nn.parallel import TorchDdpAccelerator
from allennlp.training import GradientDescentTrainer

from bimpm_allennlp.archives.guard import distrust_names_in
from bimpm_allennlp.archives.saving import make_self_contained, settle_for_the_model
from bimpm_allennlp.configs import READERS, as_section, sections_of
from bimpm_allennlp.data.loader import PairLoader
from bimpm_allennlp.data.readers.pair_reader import PairReader
from bimpm_allennlp.models.from_cosine import BiMPMFromCosine
from bimpm_allennlp.models.pair_classifier import PairClassifier
from bimpm_allennlp.predictors.pair_predictor import PairPredictor
from bimpm_allennlp.reports.report import Report
from bimpm_allennlp.running import variables_of
from bimpm_allennlp.training import run_folder
from bimpm_allennlp.training.allocator import keeping_freed_memory
from bimpm_allennlp.training.augmented_loader import AugmentedLoader
from bimpm_allennlp.training.blend import MOST_PAIRS, fit_blend
from bimpm_allennlp.training.decisions import Calibrate
from bimpm_allennlp.training.target import settle_target
from bimpm_runtime.errors import InputError
from bimpm_runtime.pairs import Pair

logger = logging.getLogger(__name__)


@TrainModel.register("bimpm_training")
class PairTraining(TrainModel):
    """
    AllenNLP's training, which also passes over a GPU that does not work, calibrates a listwise
    model, and leaves nothing behind if it cannot begin.

    Registered as a `TrainModel` (a config's top-level `type`) named "bimpm_training".
    """

    @classmethod
    def from_params(cls, params: Params, *_: Any, **extras: Any) -> Any:
        build = cls.from_partial_objects
        extras.update(constructor_to_call=build, constructor_to_inspect=build)
        folder, config = Path(extras["serialization_dir"]), params.params
        try:
            settled = cls.complete(config)
            whole = with_overrides(config, settled)
            # Better now than when the archive will not open.
            distrust_names_in([whole.get(name) for name in ("model", *READERS)])
            if is_distributed() and extras.get("ddp_accelerator") is None:
                extras["ddp_accelerator"] = _accelerator_for(whole)
            training = super().from_params(params, **extras)
            if extras["local_rank"] == 0:
                make_self_contained(folder, whole, settled)
            return training
        except BaseException:
            _undo_start(folder)
            raise

    @classmethod
    def complete(cls, config: dict[str, Any]) -> dict[str, Any]:
        """Fills in what the config leaves open, and returns overrides for the archive to keep."""
        trainer, model = config.get("trainer", {}), as_section(config.get("model"))
        if model.get("threshold") is not None or model.get("precision") is not None:
            raise InputError(
                "give model.threshold or model.precision when predicting, not training"
            )
        if trainer.get("cuda_device") is None and (fault := _fault_of_gpu()):
            logger.warning("The GPU cannot be used, so training runs on the CPU: %s", fault)
            trainer["cuda_device"] = -1
            trainer.pop("use_amp", None)
        if model.get("type") == "from_archive":
            # The weights fit the first model's vocabulary, and AllenNLP would save another.
            config["vocabulary"] = {"type": "from_files", "directory": model["archive_file"]}
            first = load_archive(model["archive_file"]).config.params
            return {"model": first["model"], **settle_target(config, first["dataset_reader"])}
        return settle_target(config)

    def run(self) -> dict[str, Any]:
        trainer, folder = self.trainer, Path(self.serialization_dir)
        if not isinstance(trainer, GradientDescentTrainer):
            return super().run()
        calibrates = any(isinstance(callback, Calibrate) for callback in trainer._callbacks)
        if isinstance(self.model, PairClassifier) and not calibrates:
            trainer._callbacks.append(Calibrate(self.serialization_dir))
        is_new = not run_folder.holds_a_model(folder)
        batches: Any = trainer.data_loader
        try:
            if not isinstance(self.model, PairClassifier):
                return super().run()
            with keeping_freed_memory(), self.model.training_on(batches):
                if isinstance(batches, AugmentedLoader):
                    batches.mine(self.model, _pairs_of(trainer._validation_data_loader))
                metrics = super().run()
                self._settle_blend(trainer)
                return metrics
        except (ConfigurationError, InputError):
            if is_new and trainer._epochs_completed == 0:
                (folder / "best.th").unlink(missing_ok=True)  # It is written even after a failure.
                _undo_start(folder)
            raise

    def _settle_blend(self, trainer: GradientDescentTrainer) -> None:
        """The model has its best epoch's weights again."""
        model, loaders = self.model, (trainer.data_loader, trainer._validation_data_loader)
        if not (isinstance(model, BiMPMFromCosine) and trainer._primary):
            return
        training, validation = (list(islice(_pairs_of(x), MOST_PAIRS)) for x in loaders)
        is_binary, blend = model.target == "classes" and len(model.labels) == 2, None
        if validation and is_binary and model.decision.positive is not None:
            predictor = PairPredictor(model, trainer.data_loader.reader)  # type: ignore[attr-defined]
            blend = fit_blend(predictor, training, validation)
        model.decision = replace(model.decision, blend=blend or ())
        settle_for_the_model(Path(self.serialization_dir), blend=blend)


@TrainModel.register("bimpm_hold_out")
class TrainWithHoldOut(PairTraining):
    """
    Validates on a seeded part of the training file when the config has no `validation_data_path`,
    and ends with a report.

    Registered as a `TrainModel` (a config's top-level `type`) named "bimpm_hold_out".
    """

    @classmethod
    def complete(cls, config: dict[str, Any]) -> dict[str, Any]:
        if not (path := config.get("train_data_path")):
            raise InputError("""name your file of pairs: -o '{train_data_path: "pairs.csv"}'""")
        settled = super().complete(config)
        if not config.get("validation_data_path"):
            config["train_data_path"] = {"file": path, "part": "train"}
            config["validation_data_path"] = {"file": path, "part": "held_out"}
        return settled

    def finish(self, metrics: dict[str, Any]) -> None:
        super().finish(metrics)
        loader = getattr(self.trainer, "_validation_data_loader", None)
        if isinstance(self.model, PairClassifier) and isinstance(loader, PairLoader):
            folder = Path(self.serialization_dir)
            try:
                predictor = PairPredictor(self.model, loader.reader)
                Report(predictor, loader.data_path, folder).publish(folder / "report.html")
            except Exception:  # The archive is still to be written, and matters more.
                logger.exception("The model is trained, but its report could not be made.")


def _pairs_of(loader: Any) -> Iterable[Pair[str]]:
    if not isinstance(reader := getattr(loader, "reader", None), PairReader):
        return ()
    return islice(reader.read_labelled_pairs(loader.data_path), reader.max_instances)


def _undo_start(folder: Path) -> None:
    if variables_of(train._train_worker) is not None:  # Otherwise the files are not AllenNLP's.
        run_folder.undo_start(folder)


def _fault_of_gpu() -> Optional[str]:
    """AllenNLP takes any GPU that torch can count, even with too old a driver or card."""
    if torch.cuda.device_count() == 0:
        return None
    try:
        torch.nn.LSTM(1, 1).cuda()(torch.ones(1, 1, 1).cuda())[0].sum().item()
    except Exception as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def _accelerator_for(config: dict[str, Any]) -> TorchDdpAccelerator:
    """A pretrained transformer has weights that no output uses, such as its pooler's."""
    return TorchDdpAccelerator(
        find_unused_parameters=any("model_name" in x for x in sections_of(config["model"])),
        cuda_device=config["trainer"]["cuda_device"],
    )
