"""What AllenNLP 2.10.1 needs to run on today's torch and transformers, and in a container."""

import functools
import inspect
import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from allennlp.common import cached_transformers, file_utils
from allennlp.training.learning_rate_schedulers.pytorch_lr_schedulers import (
    ReduceOnPlateauLearningRateScheduler,
)
from allennlp.training.moving_average import MovingAverage

_temporary_folders: list[tempfile.TemporaryDirectory] = []  # Each lasts as long as the process.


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


def _cache_somewhere_writable() -> None:
    """AllenNLP makes its cache folder even to open a local file, and there may be no home."""
    cache = Path(file_utils.CACHE_DIRECTORY).absolute()
    nearest = next(folder for folder in (cache, *cache.parents) if os.path.exists(folder))
    if nearest != cache and not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        _temporary_folders.append(tempfile.TemporaryDirectory(prefix="allennlp-cache-"))
        file_utils.CACHE_DIRECTORY = _temporary_folders[-1].name


def _survive_forks() -> None:
    """
    A forked process has none of torch's threads, and would wait for them for ever. So it gets one
    thread, as a worker of torch's `DataLoader` does.
    """
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def apply() -> None:
    _survive_forks()
    _drop_rejected_tokenizer_argument()
    _drop_removed_scheduler_argument()
    _allow_numpy_scalars_in_checkpoints()
    _keep_moving_average_attached()
    _silence_amp_deprecation()
    _cache_somewhere_writable()
