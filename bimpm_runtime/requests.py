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
            return Pair(as_text(item[0], "premise"), as_text(item[1], "hypothesis"), line=line)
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
    premise, hypothesis = as_text(record[keys["premise"]], keys["premise"]), keys["hypothesis"]
    label = record[keys["label"]] if "label" in keys else None
    pair_id = _as_id(record[keys["id"]]) if "id" in keys else None
    if negatives or (holds_matches and _is_list(record[hypothesis], hypothesis)):
        right = _one_or_more(record[hypothesis], hypothesis)
        wrong = [text for key in negatives for text in _one_or_more(record[key], key)]
        return Query(premise, right + wrong, None, pair_id, line, len(right))
    if isinstance(label, list | dict | np.ndarray):
        raise InputError(f"{keys['label']!r} must be one label, not {label!r:.60}")
    group = record[keys["group"]] if "group" in keys else None
    return Pair(  # NaN, which differs from itself, is how pandas writes a gap.
        premise,
        as_text(record[hypothesis], hypothesis),
        None if label is None or label != label else clean_label(label) or None,
        pair_id,
        None if "group" not in keys else "" if group is None else str(group).strip(),
        line,
    )


def _to_query(record: Mapping[str, Any], line: Optional[int]) -> Query:
    for key in ("query", "candidates"):
        if key not in record:
            raise InputError(f"{key!r} is missing")
    top_k = None if record.get("top_k") is None else as_count(record["top_k"], "top_k")
    texts = as_texts(record["candidates"], "candidates")
    return Query(as_text(record["query"], "query"), texts, top_k, record.get("id"), line)


def as_count(value: Any, name: str, least: int = 0) -> int:
    if type(value) is bool or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name!r} must be a whole number, {least} or more, not {value!r:.60}")
    return int(value)


def as_texts(values: Any, name: str) -> list[str]:
    values = _listed(values, name)
    return [as_text(text, f"{name}[{n}]") for n, text in enumerate(values)]


def as_ids(values: Any, count: int) -> list[Any]:
    ids = [None] * count if values is None else list(map(_as_id, _listed(values, "ids")))
    if len(ids) != count:
        raise InputError(f"there are {len(ids)} ids for {count} texts")
    for place, value in enumerate(ids):
        if not isinstance(value, str | int | float | None):
            raise InputError(f"'ids[{place}]' must be a string or a number, not {value!r:.60}")
    return [value if value == value else None for value in ids]


def _listed(values: Any, name: str) -> Iterable:
    """A gap in a pandas column is an empty cell. A whole table would give its columns' names."""
    if hasattr(values, "notna") and values.ndim == 1:
        return values.astype(object).where(values.notna(), "")
    if isinstance(values, str | Mapping) or hasattr(values, "columns") or not np.iterable(values):
        raise InputError(f"{name!r} must be a list, not {values!r:.60}")
    return values


def as_text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        shown = "null" if value is None else f"{value!r:.60}"
        raise InputError(f"{name!r} must be a string, not {shown}")
    return value


def _one_or_more(value: Any, name: str) -> list[str]:
    """One text or a list of them. An empty cell holds none."""
    return [x for x in (value if _is_list(value, name) else [value or ""]) if as_text(x, name)]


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
