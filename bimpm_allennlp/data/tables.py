"""Pairs from delimited text, as spreadsheets and scripts really write it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Optional

from more_itertools import peekable

from bimpm_allennlp.data.columns import HOW_TO_NAME, ColumnError, NoTextColumnsError, find_columns
from bimpm_allennlp.data.lines import NumberedLine
from bimpm_allennlp.data.pairs import Pair
from bimpm_allennlp.errors import InputError
from bimpm_allennlp.labels import clean_label

_SEPARATORS = "\t,;|"
_MAX_LINES_ABOVE_HEADER = 30
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
_UNCLOSED_CELL = re.compile(r'"(?:[^"]|"")*')
# The default of 128 KB is below what the token limit allows.
csv.field_size_limit(max(csv.field_size_limit(), 2**24))


@dataclass
class _Layout:
    separator: str
    width: int
    columns: dict[str, int]
    quoted: bool
    padded: bool = False


def read_table(
    lines: Iterator[NumberedLine],
    path: str,
    skipped: Counter,
    columns: Mapping[str, str],
    column_order: Optional[Sequence[str]],
    bare_quotes: bool,
) -> Iterator[Pair]:
    """
    `column_order` gives the roles in a file with no header. `bare_quotes` says that quotes in a
    tab-separated file are text, unless its header is quoted.
    """
    remaining = peekable(lines)
    layout = _find_layout(remaining, path, skipped, columns, column_order, bare_quotes)
    for number, line in remaining:
        cells = _split_row(line, remaining, layout, path, number)
        if not "".join(cells).strip():
            skipped["blank rows"] += 1
            continue
        if len(cells) < layout.width or "".join(cells[layout.width :]).strip():
            raise InputError(f"has {len(cells)} columns instead of {layout.width}", path, number)
        row = {role: cells[position].strip() for role, position in layout.columns.items()}
        label = clean_label(row.get("label", "")) or None
        yield Pair(
            row["premise"], row["hypothesis"], label, row.get("id"), row.get("group"), number
        )


def _find_layout(
    lines: peekable,
    path: str,
    skipped: Counter,
    columns: Mapping[str, str],
    column_order: Optional[Sequence[str]],
    bare_quotes: bool,
) -> _Layout:
    """Consumes any title and header, and leaves `lines` at the first row."""
    top = lines[:_MAX_LINES_ABOVE_HEADER]
    splits = [
        (position, separator, next(csv.reader([line[:10_000]], delimiter=separator), []))
        for position, (_, line) in enumerate(top)
        for separator in _SEPARATORS
    ]

    def skip(count: int, titles: int) -> None:
        skipped["lines above the table"] += titles
        for _ in range(count):
            next(lines)

    for position, separator, cells in splits:
        number, line = top[position]
        try:
            found = find_columns(cells, columns)
        except NoTextColumnsError:
            continue
        except ColumnError as error:
            raise InputError(str(error), path, number) from None
        skip(position + 1, position)
        while not cells[-1].strip():
            cells.pop()
        quoted = not bare_quotes or '"' in line
        return _Layout(separator, len(cells), found, quoted, padded=f"{separator} " in line)

    for position, (_, line) in enumerate(top if column_order else []):
        rows = {s: cells for at, s, cells in splits if at == position}
        rows["\t"] = line.split("\t")
        filled = {s: sum(bool(cell.strip()) for cell in cells) for s, cells in rows.items()}
        separator = "\t" if filled["\t"] > 1 else max(filled, key=filled.__getitem__)
        if column_order and filled[separator] > (1 if separator == "\t" else 2):
            skip(position, position)
            found = {role: index for index, role in enumerate(column_order) if role}
            if len(rows[separator]) == len(column_order) - 1 and column_order[-1] == "id":
                del found["id"]
            quoted = not bare_quotes or line.startswith('"')
            return _Layout(separator, max(found.values()) + 1, found, quoted)

    position, _, cells = max(splits, key=lambda split: len(split[2]))
    raise InputError(
        f"no header names the two texts, as 'sentence1' and 'sentence2' would, among "
        f"{[cell[:30] for cell in cells[:12]]}. {HOW_TO_NAME}, or, with no header, give "
        """their order: -o '{"dataset_reader.column_order": ["premise", "hypothesis", "label"]}'""",
        path,
        top[position][0],
    )


def _split_row(
    line: str, following: peekable, layout: _Layout, path: str, number: int
) -> list[str]:
    """The cells of the row that starts at `line`; a cell with line breaks takes further lines."""
    cells = line.rstrip("\n").split(layout.separator)
    if '"' not in line:
        return cells
    if layout.separator == "\t":
        # Many tab-separated files leave quotes unbalanced, so a complete line is never joined
        # with a complete line after it.
        runs_on = _UNCLOSED_CELL.fullmatch(cells[-1]) and following
        if len(cells) == layout.width and not (
            runs_on and following.peek()[1].count("\t") < layout.width - 1
        ):
            return [_unquote(cell) for cell in cells] if layout.quoted else cells
    rest = chain([line], (text for _, text in following))
    try:
        reader = csv.reader(
            rest, delimiter=layout.separator, skipinitialspace=layout.padded, strict=True
        )
        return next(reader)
    except csv.Error as error:
        if layout.separator == "\t" and len(cells) != layout.width:
            return cells  # The caller reports the count, which is the likelier fault.
        raise InputError(
            f"has a quote that is not closed or doubled ({error})", path, number
        ) from None


def _unquote(cell: str) -> str:
    quoted = _QUOTED_CELL.fullmatch(cell)
    return quoted[1].replace('""', '"') if quoted else cell
