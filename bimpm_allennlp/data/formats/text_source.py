"""Finds the columns of a file that has one text in each row, where others have a pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mode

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
_MOST_TITLES = 3  # above a single column, where they look like its texts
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
        if (
            ids := [plain_name(self.chosen_id)]
            if self.chosen_id
            else [x for x in _IDS if x in plain]
        ):
            found["id"] = ids[0]
        return as_written(found, names)

    def texts_among(self, roles: Mapping[str, str]) -> list[str]:
        return [name for role, name in roles.items() if role != "id"]

    def may_be_header(self, top: Sequence[Row], position: int) -> bool:
        """One word is weak evidence: a title, or a cell of data, may be "question" too."""
        cells, widths = top[position][1], [_width(row) for _, row in top]
        above = list(filter(None, widths[:position]))
        usual_width = mode([width for width in widths[position + 1 :] if width] or [1])
        if self.has_no_header or widths[position] < usual_width:
            return False
        if self.chosen:
            return True
        if widths[position] == 1 and above:
            return len(above) <= _MOST_TITLES and plain_name(cells[0]) in _TEXTS
        has_numbers = any(as_number(cell) is not None for cell in cells)
        return not has_numbers and all(width < widths[position] for width in above)

    def names_without_header(self, rows: Sequence[Row]) -> list[str]:
        filled = [row for row in rows if any(row[1])] or [(1, [""])]
        width = max(_width(cells) for _, cells in filled)
        if self.has_no_header and all(1 <= int(number) <= width for number in self.chosen):
            return list(map(str, range(1, width + 1)))
        if width <= 1 and not self.chosen:
            return ["text"]
        line, cells = filled[0]
        problem = f"{self._missing()} in a header. The first row is {listed(cells)}"
        raise InputError(f"{problem}. {_HOW_TO_CHOOSE}", self.path, line)

    def _missing(self) -> str:
        return f"there is no {' and '.join(map(repr, self.chosen)) or 'usual name for a text'}"


def _width(cells: Sequence[str]) -> int:
    return max((n for n, cell in enumerate(cells, start=1) if cell), default=0)
