import gzip
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from bimpm_runtime.errors import InputError


@contextmanager
def extracted_archive(path: str, cleanup: bool = True) -> Iterator[str]:
    """AllenNLP's function of this name, which would write a member `../x` outside its folder."""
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


def _extract(path: str, folder: str) -> None:
    try:
        with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            archive.extractall(folder, filter="data")
            stream.read()  # gzip checks its sum only at the end.
    except tarfile.FilterError as error:
        raise InputError(f"a member would leave its folder ({error})", path) from None
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"is not a whole model archive ({error})", path) from None
