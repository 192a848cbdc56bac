import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Optional

import numpy as np

from bimpm_runtime.collection.neighbours import Neighbours
from bimpm_runtime.collection.records import Records

EMPTY = -1


class Version(NamedTuple):
    """What the files of a saved index are called."""

    of_records: str  # Those files only grow, so this stays when texts are added.
    of_the_rest: str


@dataclass
class Contents:
    """
    What an index holds, row by row. A repeated text has states and a vector only at its first row,
    its *original*. An empty text has neither, and nor has one that the model cannot read.
    """

    neighbours: Neighbours
    originals: list[int] = field(default_factory=list)
    texts: Records = field(default_factory=Records)
    ids: Records = field(default_factory=Records)
    states: Records = field(default_factory=Records)
    version: Optional[Version] = None  # that the records are mapped from

    def __len__(self) -> int:
        return len(self.originals)

    @property
    def records(self) -> dict[str, Records]:
        return {"texts": self.texts, "ids": self.ids, "states": self.states}

    def text_at(self, row: int) -> str:
        return str(self.texts[row], "utf-8", "surrogatepass")

    def id_at(self, row: int) -> Any:
        return json.loads(bytes(record)) if (record := self.ids[row]) else None

    def rows_like(self, original: int) -> list[int]:
        """All that have its text, in order."""
        return self.repeated.get(original, [original])

    @property
    def distinct(self) -> np.ndarray:
        return np.flatnonzero(np.array(self.originals) == np.arange(len(self)))

    @cached_property
    def repeated(self) -> dict[int, list[int]]:
        rows_of: dict[int, list[int]] = {}
        for row, original in enumerate(self.originals):
            if original not in (row, EMPTY):
                rows_of.setdefault(original, [original]).append(row)
        return rows_of

    @cached_property
    def original_of(self) -> dict[str, int]:
        return {self.text_at(row): row for row in self.distinct.tolist()}

    def extend(self, texts: Sequence[str], ids: Sequence[Any], originals: Sequence[int]) -> None:
        """Their states and vectors are still to be added."""
        self.texts.extend(text.encode("utf-8", "surrogatepass") for text in texts)
        self.ids.extend(b"" if x is None else json.dumps(x).encode() for x in ids)
        known, repeated = self.original_of, self.repeated
        for row, (text, original) in enumerate(zip(texts, originals, strict=True), len(self)):
            if original == row:
                known[text] = row
            elif original != EMPTY:
                repeated.setdefault(original, [original]).append(row)
        self.originals += originals

    def keep_first(self, count: int) -> None:
        self.neighbours.remove(np.arange(count, len(self)))
        del self.originals[count:]
        for records in self.records.values():
            records.keep_first(count)
        for name in ("repeated", "original_of"):
            vars(self).pop(name, None)
