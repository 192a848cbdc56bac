"""Opens local files, URLs and archive members, plain or compressed."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from allennlp.common.file_utils import cached_path

from bimpm_allennlp.errors import InputError

_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_HOW_TO_USE_LOCAL_FILES = """To train on files on disk, add:
  -o '{train_data_path: "TRAIN", validation_data_path: "DEV", \
"model.embedder.pretrained_file": "VECTORS"}'"""


def locate(path: str) -> str:
    """The local path of a file, a URL or an `archive!member`, downloading it if need be."""
    if os.path.exists(path):
        return path
    try:
        return cached_path(path, extract_archive="!" in path)
    except (OSError, ValueError, tarfile.TarError, zipfile.BadZipFile) as error:
        if "://" not in path:
            raise InputError(str(error), path) from None
        problem = f"cannot be downloaded ({error}).\n{_HOW_TO_USE_LOCAL_FILES}"
        raise InputError(problem, path) from None


def uncompressed_name(path: str) -> str:
    """The path in lower case, less any compression suffix: `A.csv.gz` gives `a.csv`."""
    stem, suffix = os.path.splitext(path.lower())
    return stem if suffix in (*_DECOMPRESSORS, ".zip") else stem + suffix


@contextmanager
def open_bytes(path: str) -> Iterator[IO[bytes]]:
    """Streams the decompressed content. A zip that holds one file stands for that file."""
    local = locate(path)
    # A download is cached under a hash, so the suffix comes from the address.
    suffix = os.path.splitext(path)[1].lower()
    opener = _open_only_member if suffix == ".zip" else _DECOMPRESSORS.get(suffix, open)
    try:
        with opener(local, "rb") as stream:
            yield stream
    except _DAMAGE as error:
        raise InputError(f"cannot be read ({error})", path) from None


def _open_only_member(path: str, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [
            name
            for name in archive.namelist()
            if not name.endswith("/") and not name.startswith("__MACOSX/")
        ]
        if len(names) != 1:
            raise zipfile.BadZipFile(f"name one of its members, as ARCHIVE!MEMBER: {names[:10]}")
        return io.BufferedReader(archive.open(names[0]))  # type: ignore[type-var]
