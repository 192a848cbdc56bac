"""
What a plugin must mend for AllenNLP 2.10.1 to run safely on today's torch and transformers.

Importing `bimpm_allennlp` applies the repairs. No file of AllenNLP's is changed.
"""

import functools
import gzip
import inspect
import shutil
import tarfile
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from allennlp.common import cached_transformers
from allennlp.models import archival
from allennlp.training.learning_rate_schedulers.pytorch_lr_schedulers import (
    ReduceOnPlateauLearningRateScheduler,
)
from allennlp.training.moving_average import MovingAverage

from bimpm_allennlp.errors import InputError


def _drop_rejected_tokenizer_argument() -> None:
    """transformers rejects `add_special_tokens`, which AllenNLP also passes on each call."""
    get_tokenizer = cached_transformers.get_tokenizer

    @functools.wraps(get_tokenizer)
    def repaired(model_name: str, **kwargs: Any) -> Any:
        kwargs.pop("add_special_tokens", None)
        return get_tokenizer(model_name, **kwargs)

    cached_transformers.get_tokenizer = repaired


def _drop_removed_scheduler_argument() -> None:
    """`reduce_on_plateau` passes `verbose`, which torch has removed."""
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau
    if "verbose" in inspect.signature(plateau).parameters:
        return
    original = ReduceOnPlateauLearningRateScheduler.__init__

    @functools.wraps(original)
    def repaired(self: Any, *args: Any, **kwargs: Any) -> None:
        settings = inspect.signature(original).bind(self, *args, **kwargs).arguments
        del settings["self"]
        settings.pop("verbose", None)
        super(ReduceOnPlateauLearningRateScheduler, self).__init__(plateau(**settings))

    ReduceOnPlateauLearningRateScheduler.__init__ = repaired  # type: ignore[method-assign]


def _allow_numpy_scalars_in_checkpoints() -> None:
    """Schedulers and metrics save NumPy numbers, which `torch.load` refuses by default."""
    if hasattr(torch.serialization, "add_safe_globals"):
        kinds = [type(np.dtype(kind)) for kind in (np.float32, np.float64, np.int64, np.bool_)]
        rebuild_scalar: Any = np.float64().__reduce__()[0]
        torch.serialization.add_safe_globals([rebuild_scalar, np.dtype, *kinds])


def _keep_moving_average_attached() -> None:
    """After `--recover`, AllenNLP averages the checkpoint's weights instead of the model's."""

    def load_state_dict(self: MovingAverage, state_dict: dict[str, Any]) -> None:
        for name, average in self._shadows.items():
            average.copy_(state_dict["shadows"][name])

    MovingAverage.load_state_dict = load_state_dict  # type: ignore[method-assign]


def _silence_amp_deprecation() -> None:
    warnings.filterwarnings("ignore", r"`torch\.cuda\.amp\.", FutureWarning, r"allennlp\.")


def _check_archives_before_extracting() -> None:
    """AllenNLP writes a member named `../x` outside its folder."""

    @contextmanager
    def extracted_archive(path: str, cleanup: bool = True) -> Iterator[str]:
        folder = tempfile.mkdtemp()
        try:
            _extract(path, folder)
            yield folder
        except BaseException:
            cleanup = True
            raise
        finally:
            if cleanup:
                shutil.rmtree(folder, ignore_errors=True)

    archival.extracted_archive = extracted_archive  # type: ignore[assignment]


def _extract(path: str, folder: str) -> None:
    try:
        with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                target = Path(folder, member.name).resolve()
                is_plain = member.isfile() or member.isdir()
                if not is_plain or not target.is_relative_to(Path(folder).resolve()):
                    problem = f"the member {member.name!r} is a link or would leave its folder"
                    raise InputError(problem, path)
                (target if member.isdir() else target.parent).mkdir(parents=True, exist_ok=True)
                if content := archive.extractfile(member):
                    with open(target, "wb") as file:
                        shutil.copyfileobj(content, file, 2**20)
            stream.read()  # gzip checks its sum only at the end.
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"is not a whole model archive ({error})", path) from None


def apply() -> None:
    _drop_rejected_tokenizer_argument()
    _drop_removed_scheduler_argument()
    _allow_numpy_scalars_in_checkpoints()
    _keep_moving_average_attached()
    _silence_amp_deprecation()
    _check_archives_before_extracting()
