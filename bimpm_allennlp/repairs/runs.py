"""How `allennlp train` begins and ends, for a config that uses our parts."""

import functools
import json
import logging
from pathlib import Path
from typing import Any

from allennlp.commands import train
from allennlp.common import Params
from allennlp.models.archival import CONFIG_NAME
from allennlp.training import util as training_util

from bimpm_allennlp.archives import formats
from bimpm_allennlp.our_parts import uses_our_parts
from bimpm_allennlp.running import variables_of
from bimpm_allennlp.training import run_folder
from bimpm_allennlp.training.pair_training import PairTraining

logger = logging.getLogger(__name__)


def apply() -> None:
    _wrap(training_util, "create_serialization_dir", _prepare_folder)
    _wrap(training_util, "make_vocab_from_params", _make_vocabulary)
    _wrap(train, "archive_model", _archive)


def _wrap(module: Any, name: str, repair: Any) -> None:
    original = getattr(module, name)
    setattr(module, name, functools.wraps(original)(functools.partial(repair, original)))


def _prepare_folder(
    original: Any, params: Params, serialization_dir: str, recover: bool, force: bool
) -> None:
    folder = Path(serialization_dir)
    if uses_our_parts(params.params):
        params.params.setdefault("type", "bimpm_allennlp.PairTraining")
        if folder.is_dir() and force and not recover:
            return run_folder.set_aside(folder, params.params)
        if folder.is_dir() and recover and not force and run_folder.holds_only_a_start(folder):
            return run_folder.remove_start(folder)  # There is nothing to recover, so it begins.
    original(params, serialization_dir, recover, force)


def _make_vocabulary(
    original: Any, params: Params, serialization_dir: str, print_statistics: bool = False
) -> Any:
    """With several processes, the files are first read here, before `PairTraining` has a turn."""
    is_ours = uses_our_parts(params.params) and variables_of(train.train_model) is not None
    try:
        if is_ours:
            training: Any = train.TrainModel.resolve_class_name(params.get("type", "default"))[0]
            if issubclass(training, PairTraining):
                training.complete(params.params)
        return original(params, serialization_dir, print_statistics)
    except BaseException:
        if is_ours:
            run_folder.undo_start(Path(serialization_dir))
        raise


def _archive(original: Any, serialization_dir: str, **options: Any) -> str:
    folder = Path(serialization_dir)
    if not uses_our_parts(json.loads((folder / CONFIG_NAME).read_bytes())):
        return original(serialization_dir, **options)
    formats.mark(folder)
    partial = original(serialization_dir, archive_path=folder / "model.tar.gz.partial", **options)
    archive = Path(partial).replace(folder / "model.tar.gz")
    run_folder.discard_set_aside(folder)
    logger.info("The model is in %s", archive)
    return str(archive)
