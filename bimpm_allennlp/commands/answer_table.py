"""Answers beside the rows that they are for, as a table that is safe to open in a spreadsheet."""

import csv
import json
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO, Any

from bimpm_runtime.columns import TEXTS
from bimpm_runtime.labels import as_number
from bimpm_runtime.requests import Query, Request
from bimpm_runtime.scorer import Answer

SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel does not read UTF-8.


class AnswerTable:
    """Rows wait on disk until it closes, because any line of JSON may bring a new column."""

    def __init__(self, file: IO[str], separator: str) -> None:
        self._file, self._separator = file, separator
        self._waiting = TemporaryFile("w+")  # noqa: SIM115
        self._given_names: dict[str, None] = {}
        self._added_names: dict[str, None] = {}

    def add(self, request: Request, answer: Answer) -> None:
        given = {str(name): value for name, value in _given(request).items()}
        self._given_names |= dict.fromkeys(given)
        for added in _added(request, answer):
            self._added_names |= dict.fromkeys(added)
            row = [{name: as_cell(x) for name, x in cells.items()} for cells in (given, added)]
            print(json.dumps(row), file=self._waiting)

    def close(self) -> None:
        with self._waiting as rows:
            if not rows.tell():
                return
            names = list(self._given_names)
            for name in self._added_names:
                while name in names:  # The input may be an earlier output.
                    name = f"new_{name}"
                names.append(name)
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


def _given(request: Request) -> dict[str, Any]:
    if request.cells is not None:
        return {name: cell for name, cell in request.cells.items() if name != "candidates"}
    fields = request._asdict()  # This format has no columns of its own.
    return {x: fields[x] for x in (*TEXTS, "label", "group") if fields.get(x) is not None}


def _added(request: Request, answer: Answer) -> Iterator[dict[str, Any]]:
    """One row for a pair, and one for each candidate of a query."""
    if isinstance(request, Query):
        for rank, hit in enumerate(answer["ranking"], start=1):
            text = request.candidates[hit["index"]]
            yield {"candidate": text, "predicted_rank": rank, "predicted_score": hit["score"]}
        if not answer["ranking"]:
            yield {}
    elif "score" in answer:
        yield {"predicted_score": answer["score"]}
    else:
        chances = {f"probability_{label}": p for label, p in answer["probabilities"].items()}
        yield {"predicted_label": answer["label"], **chances}
