import math
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Optional

from bimpm_runtime.collection import folder as folders
from bimpm_runtime.collection.comparer import Comparer
from bimpm_runtime.collection.contents import EMPTY, Contents
from bimpm_runtime.collection.groups import Link, grouped
from bimpm_runtime.collection.neighbours import Neighbours
from bimpm_runtime.collection.stages import Found, Stages
from bimpm_runtime.pairs import Words, split_text
from bimpm_runtime.requests import as_count, as_ids, as_text, as_texts

Hit = dict[str, Any]
CANDIDATES_FOR_A_QUERY, CANDIDATES_FOR_A_DUPLICATE = 50, 10


class Index:
    """
    What a model's `index` and `open_index` give. A text is known by its row, counted from 0.

    An empty text matches nothing, and two equal texts have the highest score. Any other pair is
    compared only if the first stage finds the one among the other's nearest `candidates`.
    """

    def __init__(self, model: Any, folder: str | os.PathLike | None = None) -> None:
        self._comparer, self._writing = Comparer(model), threading.Lock()
        self._versions: dict[Path, Any] = {}  # as last seen in each folder
        if folder is None:
            self._contents = Contents(Neighbours(self._comparer.maker.width))
        else:
            self._contents = folders.read(Path(folder), self._comparer.maker)
            self._versions[Path(folder).resolve()] = self._contents.version

    def __len__(self) -> int:
        return len(self._contents)

    def text(self, row: int) -> str:
        return self._contents.text_at(range(len(self))[row])

    def add(self, texts: Iterable[str], ids: Optional[Iterable[Any]] = None) -> None:
        """All of them, or after an error none. Its folder changes only when it is saved again."""
        texts = as_texts(texts, "texts")
        ids = as_ids(ids, len(texts))
        with self._writing:
            start, originals = len(self), list(self._originals_of(texts))
            try:
                self._contents.extend(texts, ids, originals)
                self._stages().store(range(start, len(self)))
            except BaseException:
                self._contents.keep_first(start)
                raise

    def save(self, folder: str | os.PathLike) -> None:
        """Into a new folder, or in the place of the index that one holds."""
        with self._writing:
            seen = self._versions.get(place := Path(folder).resolve())
            self._contents = folders.write(Path(folder), self._contents, self._comparer.maker, seen)
            self._versions[place] = self._contents.version

    def search(
        self, query: str, top_k: int = 10, candidates: int = CANDIDATES_FOR_A_QUERY
    ) -> list[Hit]:
        """`[{"index": row, "score": ...}, ...]`, best first, each with its `id` if it has one."""
        self._split(as_text(query, "query"), "the query")
        return self._search([query], top_k, candidates)[0]

    def search_many(
        self, queries: Iterable[str], top_k: int = 10, candidates: int = CANDIDATES_FOR_A_QUERY
    ) -> list[list[Hit]]:
        return self._search(self._checked(queries, "queries"), top_k, candidates)

    def duplicates(
        self, threshold: Optional[float] = None, candidates: int = CANDIDATES_FOR_A_DUPLICATE
    ) -> list[Hit]:
        """`[{"first": row, "second": later row, "score": ...}, ...]`, best first."""
        matches = self._matches(threshold, candidates)
        copies = [Found(row, row, math.inf) for row in self._contents.repeated]
        return [
            self._hit(found.log_odds, first=first, second=second)
            for found in copies + matches
            for first, second in self._rows_of(found, candidates)
        ]

    def groups(
        self, threshold: Optional[float] = None, candidates: int = CANDIDATES_FOR_A_DUPLICATE
    ) -> list[list[int]]:
        """The rows of each set of duplicates. No row is in two."""
        stages, rows_like = self._matching(threshold), self._contents.rows_like

        def links(matches: Iterable[Found]) -> list[Link]:
            return [(found.first, found.second) for found in matches]

        matches = self._matches(threshold, candidates)
        groups = grouped(links(matches), lambda pairs: links(stages.matches_among(pairs)))
        taken = {row for group in groups for row in group}
        groups += [[row] for row in self._contents.repeated if row not in taken]
        return sorted(sorted(x for row in group for x in rows_like(row)) for group in groups)

    def links(
        self,
        texts: Iterable[str],
        threshold: Optional[float] = None,
        candidates: int = CANDIDATES_FOR_A_DUPLICATE,
    ) -> list[Hit]:
        """As `duplicates`, but `first` counts among these `texts`, in order. They are not added."""
        stages, count = self._matching(threshold), as_count(candidates, "candidates", 1)
        return [
            {"first": found.first, **self._hit(found.log_odds, second=row)}
            for of_text in stages.for_each(self._checked(texts, "texts"), count)
            for found in of_text
            if found.is_match
            for row in self._contents.rows_like(found.second)[:count]
        ]

    def _search(self, queries: Sequence[str], top_k: int, candidates: int) -> list[list[Hit]]:
        count = max(as_count(top_k, "top_k"), as_count(candidates, "candidates", 1))

        def hits(best_first: list[Found]) -> Iterator[Hit]:
            for found in best_first:
                for row in self._contents.rows_like(found.second):
                    yield self._hit(found.log_odds, index=row)

        return [list(islice(hits(x), top_k)) for x in self._stages().for_each(queries, count)]

    def _matches(self, threshold: Optional[float], candidates: int) -> list[Found]:
        with self._writing:  # Half of an addition would give half of its pairs.
            return self._matching(threshold).matches(as_count(candidates, "candidates", 1))

    def _stages(self) -> Stages:
        return Stages(self._comparer, self._contents)

    def _matching(self, threshold: Optional[float]) -> Stages:
        return Stages(self._comparer, self._contents, self._comparer.decision.cut_at(threshold))

    def _rows_of(self, found: Found, most: int) -> list[Link]:
        """Each copy of a text meets only the first few of the other, or thousands make millions."""
        these, those = map(self._contents.rows_like, (found.first, found.second))
        pairs = [(x, y) for x in these for y in those[:most]]
        pairs += [(x, y) for x in these[:most] for y in those[most:]]
        return sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})

    def _hit(self, log_odds: float, **rows: int) -> Hit:
        hit: Hit = {**rows, "score": self._comparer.decision.score_at(log_odds)}
        for name, row in rows.items():
            if (known_as := self._contents.id_at(row)) is not None:
                hit["id" if name == "index" else f"{name}_id"] = known_as
        return hit

    def _originals_of(self, texts: Sequence[str]) -> Iterator[int]:
        known, new = self._contents.original_of, dict[str, int]()
        for place, text in enumerate(texts):
            if text in known:
                yield known[text]
            elif text in new or self._split(text, f"the text texts[{place}]"):
                yield new.setdefault(text, len(self) + place)
            else:
                yield EMPTY

    def _checked(self, texts: Iterable[str], name: str) -> list[str]:
        for place, text in enumerate(texts := as_texts(texts, name)):
            self._split(text, f"the text {name}[{place}]")
        return texts

    def _split(self, text: str, name: str) -> Words:
        return split_text(text, self._comparer.model.split, name, None, None)
