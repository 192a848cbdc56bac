"""What a user can ask of a model, checked and named where it is wrong."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple, Optional
from uuid import UUID

import numpy as np

from bimpm_runtime.columns import (
    POSITIVES,
    Columns,
    NoTextColumnsError,
    find_columns,
    is_usual,
    plain_name,
)
from bimpm_runtime.errors import InputError
from bimpm_runtime.labels import clean_label
from bimpm_runtime.pairs import Pair


class Query(NamedTuple):
    query: str
    candidates: Sequence[str]
    top_k: Optional[int] = None
    id: Any = None
    line: Optional[int] = None
    # In a file of triples, this many first candidates are known to be right, and the others wrong.
    num_right: Optional[int] = None
    cells: Optional[Mapping[str, Any]] = None


Request = Pair[str] | Query


def to_request(
    item: Any, columns: Columns, path: Optional[str] = None, line: Optional[int] = None
) -> Request:
    """From two texts, or from a mapping with a pair's keys or with `query` and `candidates`."""
    try:
        if isinstance(item, dict | Mapping):
            if "candidates" in item or ("query" in item and set(item) <= {"query", "id", "top_k"}):
                return _to_query(item, line)
            return _from_record(item, columns, line)
        if isinstance(item, tuple | list | np.ndarray) and len(item) == 2:
            return Pair(_text(item[0], "premise"), _text(item[1], "hypothesis"), line=line)
        if hasattr(item, "_asdict") or hasattr(item, "to_dict"):  # a named tuple, or pandas' row
            record = item._asdict() if hasattr(item, "_asdict") else item.to_dict()
            return _from_record(record, columns, line)
        raise InputError(f"expected two texts or a dict, not {item!r:.60}")
    except InputError as error:
        raise InputError(error.problem, path, line) from None


def rows_of_frame(frame: Any, columns: Columns) -> Iterator[Any]:
    """A `DataFrame` is read as a file is. Two columns with unknown names are the two texts."""
    frame = frame.astype(object).where(frame.notna(), "")
    try:
        find_columns(list(frame.columns), columns)
    except NoTextColumnsError:
        if len(frame.columns) == 2 and not any(map(is_usual, frame.columns)):
            return frame.itertuples(index=False, name=None)
    rows = frame.itertuples(index=False, name=None)
    return (dict(zip(frame.columns, row, strict=True)) for row in rows)


def _from_record(record: Mapping[str, Any], columns: Columns, line: Optional[int]) -> Request:
    keys, negatives, holds_matches = _find_keys(tuple(record), columns)
    premise, hypothesis = _text(record[keys["premise"]], keys["premise"]), keys["hypothesis"]
    label = record[keys["label"]] if "label" in keys else None
    pair_id = _as_id(record[keys["id"]]) if "id" in keys else None
    if negatives or (holds_matches and _is_list(record[hypothesis], hypothesis)):
        right = _texts(record[hypothesis], hypothesis)
        wrong = [text for key in negatives for text in _texts(record[key], key)]
        return Query(premise, right + wrong, None, pair_id, line, len(right))
    if isinstance(label, list | dict | np.ndarray):
        raise InputError(f"{keys['label']!r} must be one label, not {label!r:.60}")
    group = record[keys["group"]] if "group" in keys else None
    return Pair(  # NaN, which differs from itself, is how pandas writes a gap.
        premise,
        _text(record[hypothesis], hypothesis),
        None if label is None or label != label else clean_label(label) or None,
        pair_id,
        None if "group" not in keys else "" if group is None else str(group).strip(),
        line,
    )


def _to_query(record: Mapping[str, Any], line: Optional[int]) -> Query:
    for key in ("query", "candidates"):
        if key not in record:
            raise InputError(f"{key!r} is missing")
    candidates, top_k = record["candidates"], record.get("top_k")
    if isinstance(candidates, str | Mapping) or not isinstance(candidates, Iterable):
        raise InputError(f"'candidates' must be a list, not {candidates!r:.60}")
    if top_k is not None:
        if type(top_k) is bool or not isinstance(top_k, int | np.integer) or top_k < 0:
            raise InputError(f"'top_k' must be a whole number, 0 or more, not {top_k!r:.60}")
        top_k = int(top_k)
    texts = [_text(text, f"candidates[{n}]") for n, text in enumerate(candidates)]
    return Query(_text(record["query"], "query"), texts, top_k, record.get("id"), line)


def _text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        shown = "null" if value is None else f"{value!r:.60}"
        raise InputError(f"{name!r} must be a string, not {shown}")
    return value


def _texts(value: Any, name: str) -> list[str]:
    """One text or a list of them. An empty cell holds none."""
    return [x for x in (value if _is_list(value, name) else [value or ""]) if _text(x, name)]


def _is_list(value: Any, name: str) -> bool:
    if isinstance(value, str) and value.startswith(("['", '["', "[]")) and value.endswith("]"):
        raise InputError(f"{name!r} is a list that was saved as text. Save it as JSON or Parquet")
    return isinstance(value, list | tuple | np.ndarray)


def _as_id(value: Any) -> Any:
    """An id goes back into JSON, which has no dates, bytes or NumPy numbers."""
    value = value.item() if isinstance(value, np.generic) else value
    return str(value) if isinstance(value, date | bytes | Decimal | UUID) else value


@lru_cache(256)
def _find_keys(keys: tuple[str, ...], columns: Columns) -> tuple[dict[str, str], list[str], bool]:
    """Each role's key, the keys of wrong answers, and whether the hypothesis is a right one."""
    found = find_columns(keys, columns)
    negatives = [key for role, key in found.items() if role.startswith("negative")]
    return found, negatives, plain_name(found["hypothesis"]) in POSITIVES and "label" not in found
