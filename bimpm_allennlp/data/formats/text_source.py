"""Finds the columns of a file that has one text in each row, where others have a pair."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from bimpm_allennlp.data.formats.source import Row, Source
from bimpm_runtime.columns import NoTextColumnsError, as_written, listed, plain_name
from bimpm_runtime.errors import InputError
from bimpm_runtime.labels import as_number

# In lower case, and with no spaces or punctuation. docs/collections.md lists them.
_TEXTS = (
    *("text", "question", "sentence", "query", "document", "passage", "questiontext"),
    *("texts", "questions", "sentences", "queries", "documents", "passages"),
)
_LESS_SURE = ("title", "name", "productname", "subject", "description", "body", "content", "answer")
_IDS = ("id", "qid", "questionid", "queryid", "docid", "documentid", "productid", "recordid", "sku")
_MOST_TITLES = 5
_PROSE = re.compile(r"[?!:]$|^(\S+\s+){3}\S")
_HOW_TO_CHOOSE = "Give --column NAME, or with no header --column NUMBER"


@dataclass
class TextSource(Source):
    chosen: Sequence[str] = ()  # columns, whose cells are joined into the text
    chosen_id: str = ""
    how_to_name_an_encoding = "--encoding cp1252"

    @property
    def has_no_header(self) -> bool:
        return bool(self.chosen) and all(map(str.isdecimal, self.chosen))

    def roles_among(self, names: Sequence[str]) -> dict[str, str]:
        plain = list(map(plain_name, names))
        usual = [x for x in _TEXTS if x in plain] or [x for x in _LESS_SURE if x in plain]
        found = {f"text {n}": plain_name(name) for n, name in enumerate(self.chosen or usual)}
        if not found or not set(found.values()) <= set(plain):
            raise NoTextColumnsError(f"{self._missing()} among {listed(names)}. {_HOW_TO_CHOOSE}")
        if len(found) > 1 and not self.chosen:
            raise InputError(f"the text could be in any of {usual}. Give --column, once or more")
        if self.chosen_id and plain_name(self.chosen_id) not in plain:
            raise InputError(f"there is no column {self.chosen_id!r} among {listed(names)}")
        ids = [plain_name(self.chosen_id)] if self.chosen_id else [x for x in _IDS if x in plain]
        if ids:
            found["id"] = ids[0]
        return as_written(found, names)

    def texts_among(self, roles: Mapping[str, str]) -> list[str]:
        return [name for role, name in roles.items() if role != "id"]

    def may_be_header(self, top: Sequence[Row], position: int) -> bool:
        """One name is weak evidence: a title, or a cell of data, may be "question" too."""
        cells = top[position][1]
        if self.has_no_header or not self._names_a_text(cells):
            return False
        if self._is_surely_header(cells):
            return True
        above = [row for _, row in top[:position] if any(row)]
        below = [row for _, row in top[position + 1 :] if any(row)]
        for row in below[:_MOST_TITLES]:
            is_wider_header = self._names_a_text(row) and _width(row) > _width(cells) == 1
            if is_wider_header or self._is_surely_header(row):
                return False
        if self.chosen:
            return True
        if _width(cells) > 1:
            is_wider = all(_width(row) < _width(cells) for row in above)
            return is_wider and not any(as_number(x) is not None or _PROSE.search(x) for x in cells)
        if _most(_width(row) > 1 for row in below):
            return False
        stands_out = _most(" " in row[0] for row in below) and len(above) <= _MOST_TITLES
        return stands_out or not above

    def names_without_header(self, rows: Sequence[Row]) -> list[str]:
        filled = [row for row in rows if any(row[1])] or [(1, [""])]
        width = max(_width(cells) for _, cells in filled)
        if self.has_no_header and all(1 <= int(number) <= width for number in self.chosen):
            return list(map(str, range(1, width + 1)))
        if width <= 1 and not self.chosen:
            return ["text"]
        line, cells = filled[0]
        problem = f"{self._missing()} in what is surely a header. The first row is {listed(cells)}"
        advice = 'If each whole line is a text, put the line "text" above them'
        raise InputError(f"{problem}. {_HOW_TO_CHOOSE}. {advice}", self.path, line)

    def _names_a_text(self, cells: Sequence[str]) -> bool:
        plain = set(map(plain_name, cells))
        if self.chosen:
            return plain >= set(map(plain_name, self.chosen))
        return not plain.isdisjoint(_TEXTS + _LESS_SURE)

    def _is_surely_header(self, cells: Sequence[str]) -> bool:
        return self._names_a_text(cells) and not set(map(plain_name, cells)).isdisjoint(_IDS)

    def _missing(self) -> str:
        return f"there is no {' and '.join(map(repr, self.chosen)) or 'usual name for a text'}"


def _width(cells: Sequence[str]) -> int:
    return max((n for n, cell in enumerate(cells, start=1) if cell), default=0)


def _most(truths: Iterable[bool]) -> bool:
    return sum(1 if is_true else -1 for is_true in truths) > 0
