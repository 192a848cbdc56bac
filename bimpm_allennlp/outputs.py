"""Writes a command's outputs so that no input, and no earlier output, is lost."""

import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from bimpm_allennlp.files import STANDARD_INPUT, locate, split_member
from bimpm_runtime.errors import InputError

logger = logging.getLogger(__name__)
# What is read of a run's folder, of TREC-QA's, and of an export or an index.
_READ_IN_A_FOLDER = [
    *("*.th", "config.json", "meta.json", "model.tar.gz", "vocabulary/*"),
    *("*.toks", "sim.txt", "id.txt"),
    *("text.json", "weights.npz", "model.onnx", "index.json", "[0-9a-f]" * 16 + ".*"),
]


def refuse_inputs_as_outputs(inputs: Iterable[Any], outputs: Iterable[Any]) -> None:
    """Either list may have `None`s. Files are compared, not names, so links do not deceive it."""
    read = [file for name in inputs if name for file in _files_behind(str(name))]
    written = set()
    for output in map(Path, filter(None, outputs)):
        if output.is_dir() or not output.parent.is_dir():
            raise InputError("an output must be a file in a folder that exists", str(output))
        if output.exists() and not output.is_file():
            continue  # A device or a pipe loses nothing.
        if output.exists() and any(os.path.samestat(output.stat(), file) for file in read):
            raise InputError("the output would overwrite an input", str(output))
        if output.resolve() in written:
            raise InputError("is named for two outputs", str(output))
        written.add(output.resolve())


def _files_behind(name: str) -> Iterator[os.stat_result]:
    if name == STANDARD_INPUT:
        with suppress(OSError):  # It may be no file at all.
            yield os.fstat(sys.stdin.fileno())
        return
    path = Path(locate(split_member(name)[0]))
    inside = (file for pattern in _READ_IN_A_FOLDER for file in path.glob(pattern))
    yield from (file.stat() for file in (inside if path.is_dir() else [path]))


@contextmanager
def writing(name: str | os.PathLike) -> Iterator[IO[str]]:
    """An earlier output is replaced only by a whole new one."""
    path = Path(name)
    if not path.is_file() or path.stat().st_size == 0:
        with open(path, "w", encoding="utf-8") as file:
            yield file
        return
    path = path.resolve()
    descriptor, partial = tempfile.mkstemp(".partial", f"{path.name}.", path.parent)
    os.close(descriptor)
    try:
        with open(partial, "w", encoding="utf-8") as file:
            yield file
    except BaseException:
        if os.path.getsize(partial):
            logger.warning("%s is as it was. The results so far are in %s", name, partial)
        else:
            os.remove(partial)
        raise
    shutil.copymode(path, partial)
    os.replace(partial, path)
