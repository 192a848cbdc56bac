"""Writes a user's rows with our cells beside them, as a table that is safe in a spreadsheet."""

import csv
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Optional

from bimpm_allennlp.data.formats.excel import Excel
from bimpm_allennlp.data.formats.parquet import Parquet
from bimpm_allennlp.data.formats.source import FileFormat
from bimpm_allennlp.files import uncompressed_name
from bimpm_allennlp.outputs import writing
from bimpm_runtime.errors import InputError
from bimpm_runtime.labels import as_number

Row = tuple[Mapping[str, Any], Mapping[str, Any]]  # the user's cells, and those added to them
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel does not read UTF-8.


def separator_of(output: Optional[str]) -> Optional[str]:
    """`None` stands for JSON lines."""
    name = output or ""
    is_compressed = Path(uncompressed_name(name)).suffix != Path(name).suffix.lower()
    if is_compressed or isinstance(FileFormat.of(name), Excel | Parquet):
        raise InputError("cannot be written. Name it .csv, .tsv or .jsonl", output)
    return _SEPARATORS.get(Path(name).suffix.lower())


def write_rows(rows: Iterable[Row], output: Optional[str], added_names: Sequence[str]) -> None:
    """With no `output`, they are printed. The `added_names` head even a table with no rows."""
    with writing(output) if output else nullcontext(sys.stdout) as file:
        if separator := separator_of(output):
            with closing(Table(file, separator, added_names)) as table:
                table.add(rows)
            return
        for given, added in rows:
            named = zip(
                _side_by_side(given, added), [*given.values(), *added.values()], strict=True
            )
            print(json.dumps(dict(named), default=str), file=file)


class Table:
    """Rows wait on disk until it closes, because any line of JSON may bring a new column."""

    def __init__(self, file: IO[str], separator: str, added_names: Sequence[str] = ()) -> None:
        self._file, self._separator = file, separator
        self._waiting = TemporaryFile("w+")  # noqa: SIM115
        self._given_names: dict[str, None] = {}
        self._added_names = dict.fromkeys(added_names)

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            given, added = ({str(name): as_cell(x) for name, x in part.items()} for part in row)
            self._given_names |= dict.fromkeys(given)
            self._added_names |= dict.fromkeys(added)
            print(json.dumps([given, added]), file=self._waiting)

    def close(self) -> None:
        with self._waiting as rows:
            if not (names := _side_by_side(self._given_names, self._added_names)):
                return
            self._file.write(_BYTE_ORDER_MARK)
            # With every cell quoted, a spreadsheet that expects another separator cuts none.
            writer = csv.writer(
                self._file, delimiter=self._separator, lineterminator="\n", quoting=csv.QUOTE_ALL
            )
            writer.writerow(map(as_cell, names))
            rows.seek(0)
            for given, added in map(json.loads, rows):
                writer.writerow(
                    [*map(given.get, self._given_names), *map(added.get, self._added_names)]
                )


def as_cell(value: Any) -> str:
    """A text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = "" if value is None else str(value).encode(errors="replace").decode()
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) and as_number(text.lower()) is None
    return f"'{text}" if is_formula else text


def _side_by_side(given: Iterable[str], added: Iterable[str]) -> list[str]:
    names = list(given)
    for name in added:
        while name in names:  # The input may be an earlier output.
            name = f"new_{name}"
        names.append(name)
    return names
