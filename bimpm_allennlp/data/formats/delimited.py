"""Splits delimited text into cells. The `csv` module does it, once we know the file's dialect."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from statistics import mode
from typing import Any

from more_itertools import peekable, side_effect

from bimpm_allennlp.data.formats.layout import TOP_ROWS, find_header, table_records
from bimpm_allennlp.data.formats.source import MAX_LINE_LENGTH, NumberedLine, Record, Row, Source
from bimpm_allennlp.files import is_stream, uncompressed_name
from bimpm_runtime.errors import InputError
from bimpm_runtime.labels import as_number

_SEPARATORS = "\t,;|"
_IN_NO_TEXT = "\udc80"  # `Source.lines` refuses it.
_QUOTED_CELL = re.compile(r'(?<![^\t])"[^"]*(?:""[^"]*)*"(?![^\t\n])')
_ID = re.compile(r"[\w-]*\d")
_LONGEST_ROW = 1000  # lines


def delimited_records(lines: peekable, source: Source, bare_quotes: bool) -> Iterator[Record]:
    """`bare_quotes` says that quotes around a whole cell are text, unless others are doubled."""
    top = lines[:TOP_ROWS]
    separator, header = _find_separator(top, source)
    dialect: dict[str, Any] = {"delimiter": separator}
    if separator != "\t":
        dialect["skipinitialspace"] = f"{separator} " in header
    elif '"' not in header:
        evidence = top if is_stream(source.path) else source.lines()
        if not _quotes_as_csv_does(evidence, bare_quotes):
            tabs = header.count("\t") or mode(line.count("\t") for _, line in top)
            return table_records(_rows_between_tabs(lines, tabs + 1), source, separator)
    return table_records(_rows(lines, source, strict=True, **dialect), source, separator)


def one_column_records(lines: peekable, source: Source) -> Iterator[Record]:
    """A separator is a part of the text. So is a quote, unless a spreadsheet may have added it."""
    if not _is_named_as_a_table(source):
        return table_records(((number, [line.strip()]) for number, line in lines), source)
    return table_records(_rows(lines, source, strict=True, delimiter=_IN_NO_TEXT), source)


def is_a_table(lines: peekable, source: Source) -> bool:
    """Whether a header, or most of the first lines, has several columns."""
    top = [line for line in lines[:TOP_ROWS] if not line[1].isspace()]
    for separator in (*_SEPARATORS, _IN_NO_TEXT):
        rows = _each_alone(top, source, separator)
        with suppress(LookupError):
            has_several = len(rows[find_header(rows, source)][1]) > 1
            if has_several or separator == _IN_NO_TEXT:
                return has_several
    for separator in _SEPARATORS:
        as_prose = _IN_NO_TEXT if _is_named_as_a_table(source) else f"{separator} "
        rows = _each_alone([line for line in top if as_prose not in line[1]], source, separator)
        widths = [len(cells) for _, cells in rows if len(cells) > 1]
        if widths and 2 * widths.count(mode(widths)) > len(top):
            return True
    return False


def _is_named_as_a_table(source: Source) -> bool:
    return uncompressed_name(source.path).endswith((".csv", ".tsv"))


def _each_alone(lines: list[NumberedLine], source: Source, separator: str) -> list[Row]:
    return [next(_rows([line], source, delimiter=separator)) for line in lines]


def _find_separator(top: list[NumberedLine], source: Source) -> tuple[str, str]:
    """The one that gives a header, with that line; or else the one that most lines have."""
    commonest = max(_SEPARATORS, key=lambda separator: sum(separator in line for _, line in top))
    may_lack_header = source.columns.order or source.columns.training_order
    for separator in commonest if may_lack_header else _SEPARATORS:
        rows = _each_alone(top, source, separator)
        with suppress(LookupError):
            if len(rows[position := find_header(rows, source)][1]) > 1:
                return separator, top[position][1]
    return commonest, ""


def _quotes_as_csv_does(lines: Iterable[NumberedLine], bare_quotes: bool) -> bool:
    """
    Many tab-separated files use no quoting, and leave quotes unbalanced. One row that no CSV
    writer could have made shows that every quote in the file is text.
    """
    row, is_sure, usual_tabs = "", not bare_quotes, 0
    for _, line in lines:
        if not row and '"' not in line:
            usual_tabs = max(usual_tabs, line.count("\t"))
            continue
        row += line
        if row.count('"') % 2 and row.count("\n") < _LONGEST_ROW:
            continue  # The cell may go on in the next line.
        cells, outside = _QUOTED_CELL.findall(row), _QUOTED_CELL.sub("", row)
        # Two stray quotes can look like one cell that swallows separators, and even rows.
        swallows = outside.count("\t") < usual_tabs == row.count("\t")
        if '"' in outside or swallows or any("\t" in cell and "\n" in cell for cell in cells):
            return False
        row, is_sure = "", is_sure or '""' in row or any("\n" in cell for cell in cells)
    return is_sure and not row


def _rows_between_tabs(lines: peekable, width: int) -> Iterator[Row]:
    """Quotes are text, except around a tab or a line break that would spoil the row, as in QQP."""
    for number, line in lines:
        cells = line.split("\t")
        if len(cells) > width and _QUOTED_CELL.sub("", line).count("\t") == width - 1:
            cells = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\t", " "), line).split("\t")
        elif 1 < len(cells) < width and lines:
            rest = lines.peek()[1].split("\t")
            if rest[0].rstrip().endswith('"') and len(cells) + len(rest) - 1 == width:
                cells = (line + next(lines)[1]).split("\t")
        yield number, [cell.strip() for cell in cells]


def _rows(lines: Iterable[NumberedLine], source: Source, **dialect: Any) -> Iterator[Row]:
    taken: list[NumberedLine] = []  # the lines of the row being read
    reader = csv.reader((line for _, line in side_effect(taken.append, lines)), **dialect)
    while True:
        # The process's limit on a cell, 128 KB by default, is below what the token limit allows.
        usual_limit = csv.field_size_limit(MAX_LINE_LENGTH)
        try:
            cells = next(reader, None)
        except csv.Error as error:
            problem = f"has a quote that is not closed or doubled ({error})"
            raise InputError(problem, source.path, taken[0][0]) from None
        finally:
            csv.field_size_limit(usual_limit)
        if cells is None:
            return
        if len(taken) > 1 and all(_is_a_row(x, len(cells), dialect["delimiter"]) for _, x in taken):
            problem = f"has a quote that is closed only on line {taken[-1][0]}. Double or remove it"
            raise InputError(problem, source.path, taken[0][0])
        yield taken[0][0], [cell.strip() for cell in cells]
        taken.clear()


def _is_a_row(line: str, width: int, separator: str) -> bool:
    """Whether a line of a quoted cell looks like a whole row, with a label or an id at one end."""
    cells = line.strip().split(separator)
    has_number = any(as_number(x) is not None for x in (cells[0], cells[-1]))
    return len(cells) >= width and (has_number or bool(width > 1 and _ID.fullmatch(cells[0])))
