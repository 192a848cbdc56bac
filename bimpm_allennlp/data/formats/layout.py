"""Finds a table's header among its first rows, and names each row's cells by it."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from statistics import mode

from more_itertools import peekable

from bimpm_allennlp.data.formats.headerless import SENTENCE, names_without_header
from bimpm_allennlp.data.formats.source import BLANK_ROWS, Record, Row, Source
from bimpm_runtime.columns import NoTextColumnsError, listed, plain_name
from bimpm_runtime.errors import InputError
from bimpm_runtime.labels import as_number

TOP_ROWS = 30
_MOST_CLASSES = 100


def table_records(rows: Iterator[Row], source: Source, separator: str = "") -> Iterator[Record]:
    """`separator` is empty for a spreadsheet, where no cell can spill into the next."""
    top = list(islice(rows, TOP_ROWS))
    try:
        titles = find_header(top, source)
        header = top.pop(titles)[1]
        names = header[: max(n for n, name in enumerate(header, start=1) if name)]
    except LookupError:
        titles, header, names = 0, [], source.names_without_header(top)
        if not names:
            titles = next((n for n, (_, cells) in enumerate(top) if any(cells[1:])), 0)
            names = names_without_header(top[titles:], source)
    source.skipped["lines above the table"] += titles
    surplus = _Surplus(names, [cells for _, cells in top[titles:]], source, separator)
    remaining, previous = peekable(chain(top[titles:], rows)), 0
    for number, cells in remaining:
        if not any(cells):
            source.skipped[BLANK_ROWS] += 1
            continue
        if cells[1:] == header[1:] and [cells[0].lstrip("\ufeff")] == header[:1]:
            source.skipped["repeats of the header"] += 1
            continue
        width = len(cells)
        if width < len(names) or (separator and surplus.is_in(cells)):
            is_in_a_run = width in (previous, len(remaining.peek((0, []))[1]))
            cells = surplus.resolve((number, cells), is_in_a_run)
        previous = width
        surplus.remember(cells)
        named = (
            _with_every_cell(names, cells)
            if source.keeps_cells
            else zip(names, cells, strict=False)
        )
        yield number, dict(named)


def _with_every_cell(names: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    """Even those under a repeated name, or under none."""
    record: dict[str, str] = {}
    for place, cell in enumerate(cells):
        name = names[place] if place < len(names) else f"cell {place + 1} of its row"
        while name in record:
            name += " (again)"
        if cell or place < len(names):
            record[name] = cell
    return record


def find_header(top: Sequence[Row], source: Source) -> int:
    """The position of the row that names the texts, or a `LookupError`."""
    order = source.columns.order or source.columns.training_order
    rows_of_sentences = 0
    for position, (number, cells) in enumerate(top):
        try:
            if source.may_be_header(top, position) and source.roles_among(cells):
                return position
        except NoTextColumnsError:
            rows_of_sentences += sum(bool(SENTENCE.search(cell)) for cell in cells) >= 2
            if rows_of_sentences == 3 or (order and sum(map(bool, cells)) >= len(order)):
                break  # Below rows of data, words that look like column names are data.
        except InputError as error:
            raise InputError(error.problem, source.path, number) from None
    raise LookupError


class _Surplus:
    """Tells cells that were added to a row from a text that a separator has cut in two."""

    def __init__(self, names: list[str], top: list[list[str]], source: Source, separator: str):
        self._names, self._source, self._separator = names, source, separator
        roles = source.roles_among(names)
        last_text = max(map(names.index, source.texts_among(roles)))
        label = names.index(roles["label"]) if "label" in roles else -1
        self._label = label if label > last_text else None
        self._labels: set[str] = set()
        self._usual_width = mode([len(cells) for cells in top if any(cells)] or [0])
        is_text = last_text == len(names) - 1
        self._may_end_empty = not is_text and any(
            x[len(names) - 1 :] == [""] for x in top if any(x)
        )
        for cells in top:
            if len(cells) == len(names):
                self.remember(cells)

    def is_in(self, cells: list[str]) -> bool:
        """An empty surplus cell counts if it may be the row's own last one, pushed along."""
        width = len(self._names)
        return any(cells[width:]) or (self._may_end_empty and len(cells) > self._usual_width)

    def remember(self, cells: list[str]) -> None:
        if self._label is not None and len(self._labels) < _MOST_CLASSES:
            self._labels.add(cells[self._label])

    def resolve(self, row: Row, is_in_a_run: bool) -> list[str]:
        (number, cells), width = row, len(self._names)
        if len(cells) > width and self._label is not None:
            places = [n for n in range(self._label, len(cells)) if self._is_label(cells[n])]
            # GLUE's SNLI has each annotator's label where it names only the first.
            follows_votes = re.fullmatch(r"label\d", plain_name(self._names[self._label - 1]))
            if follows_votes and self._label == width - 1 and " " not in cells[width - 2]:
                return [*cells[: self._label], cells[-1]]
            is_in_place = places == [self._label]
        else:  # A stray tab is rare, and comes alone. Added columns come in runs of rows.
            is_in_place = self._separator == "\t" and len(cells) > width + 1 and is_in_a_run
        if not is_in_place:
            problem = f"has {len(cells)} columns instead of {width}: {listed(cells)}"
            raise InputError(f"{problem}, under {listed(self._names)}", self._source.path, number)
        self._source.skipped["cells past the last column"] += len(cells) - width
        return cells

    def _is_label(self, cell: str) -> bool:
        are_numbers = any(as_number(label) is not None for label in self._labels)
        return bool(cell) and (
            cell in self._labels or (are_numbers and as_number(cell) is not None)
        )
