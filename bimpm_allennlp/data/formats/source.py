import io
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile
from typing import Any, Optional

from allennlp.common import Registrable
from more_itertools import peekable

from bimpm_allennlp.files import open_bytes, uncompressed_name
from bimpm_runtime.columns import TEXTS, Columns, find_columns
from bimpm_runtime.errors import InputError

MAX_LINE_LENGTH = 2**24
BLANK_ROWS = "blank rows"
NumberedLine = tuple[int, str]
Row = tuple[int, list[str]]  # a line's number, and its cells
Record = tuple[int, Mapping[str, Any]]  # a row's line, and its cells by column name
JSON_ARRAY = re.compile(r'\s*\[\s*($|[][{"])')
_NOT_TEXT = re.compile("[\x00\udc80-\udcff]")


@dataclass
class Source:
    """A file, what the user has said of it, and what one pass over it has found."""

    path: str
    encoding: str = "utf-8-sig"
    columns: Columns = field(default_factory=Columns)
    keeps_cells: bool = False  # whether each request carries its whole row
    skipped: Counter = field(default_factory=Counter)  # by reason
    names: Sequence[str] = ()  # of the columns, once a row has been read
    how_to_name_an_encoding = """-o '{"dataset_reader.encoding": "cp1252"}'"""

    def roles_among(self, names: Sequence[str]) -> dict[str, str]:
        return find_columns(names, self.columns)

    def texts_among(self, roles: Mapping[str, str]) -> list[str]:
        return [roles[text] for text in TEXTS]

    def may_be_header(self, top: Sequence[Row], position: int) -> bool:
        return True

    def names_without_header(self, rows: Sequence[Row]) -> list[str]:
        """With none, a pair's columns are told by their cells."""
        return []

    def lines_after_blanks(self) -> peekable:
        return peekable(dropwhile(lambda line: line[1].isspace(), self.lines()))

    def lines(self) -> Iterator[NumberedLine]:
        """Every kind of line end becomes `\\n`."""
        with open_bytes(self.path) as stream:
            buffered: Any = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
            marked = json.detect_encoding(buffered.peek(4)[:4])  # It reads a byte-order mark.
            encoding = self.encoding if marked == "utf-8" else marked
            # Bad bytes pass the decoder as surrogates, so that the error can give their line.
            text = io.TextIOWrapper(buffered, encoding, errors="surrogateescape")
            number, is_array = 1, False
            try:
                for line in iter(partial(text.readline, MAX_LINE_LENGTH), ""):
                    if ("\x00" in line or not line.isascii()) and _NOT_TEXT.search(line):
                        if "\x00" not in line:
                            raise UnicodeError
                        problem = (
                            "is not text. A workbook must be named .xlsx, and Parquet .parquet"
                        )
                        raise InputError(problem, self.path, number)
                    if len(line) == MAX_LINE_LENGTH:  # An array may be one line, read in pieces.
                        is_array = is_array or bool(JSON_ARRAY.match(line))
                        if not is_array:
                            problem = f"has more than {MAX_LINE_LENGTH:,} characters"
                            raise InputError(problem, self.path, number)
                    yield number, line
                    number += line[-1] == "\n"
            except UnicodeError:
                raise InputError(
                    f"is not {encoding.removesuffix('-sig')} text. If it is in a legacy encoding, "
                    "as Excel's plain CSV is, save it as CSV UTF-8, or name the encoding: "
                    + self.how_to_name_an_encoding,
                    self.path,
                    number,
                ) from None


class FileFormat(Registrable):
    """A format that a file's suffix gives away. Register it under that suffix, with no dot."""

    def records(self, source: Source) -> Iterator[Record]:
        raise NotImplementedError

    @staticmethod
    def of(path: str) -> Optional["FileFormat"]:
        suffix = os.path.splitext(uncompressed_name(path))[1][1:]
        return FileFormat.by_name(suffix)() if suffix in FileFormat.list_available() else None
