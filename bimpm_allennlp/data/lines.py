import io
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext

from bimpm_allennlp.errors import InputError
from bimpm_allennlp.files import open_bytes

STANDARD_INPUT = "-"
NumberedLine = tuple[int, str]
_NOT_TEXT = re.compile("[\x00\udc80-\udcff]")


def read_lines(path: str, encoding: str) -> Iterator[NumberedLine]:
    """A text file's lines with their numbers. Every kind of line end becomes `\\n`."""
    with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open_bytes(path) as stream:
        # Bad bytes pass the decoder as surrogates, so that the error can give their line.
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        for number, line in enumerate(text, start=1):
            if ("\x00" in line or not line.isascii()) and _NOT_TEXT.search(line):
                raise InputError(
                    f"is not {encoding.removesuffix('-sig')} text. Save the file as UTF-8, or set "
                    """the reader's encoding: -o '{"dataset_reader.encoding": "cp1252"}'""",
                    path,
                    number,
                )
            yield number, line
