"""Reads a file with one text in each row: a collection, in any format that holds pairs."""

import logging
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from bimpm_allennlp.data.formats.delimited import delimited_records, is_a_table, one_column_records
from bimpm_allennlp.data.formats.json_text import holds_json, json_records
from bimpm_allennlp.data.formats.source import FileFormat, Record
from bimpm_allennlp.data.formats.text_source import TextSource
from bimpm_runtime.columns import listed
from bimpm_runtime.errors import InputError

logger = logging.getLogger(__name__)


class Entry(NamedTuple):
    text: str
    id: Any
    line: int
    cells: Mapping[str, Any]


def read_texts(source: TextSource) -> list[Entry]:
    path, entries = source.path, []
    found_for: dict[tuple, dict[str, str]] = {}
    for line, record in _records(source):
        try:
            cells = {"text": record} if isinstance(record, str) else record
            if not isinstance(cells, Mapping):
                raise InputError(f"expected a text or an object, not {record!r:.60}")
            if (names := tuple(cells)) not in found_for:
                found_for[names] = source.roles_among(names)
            found = found_for[names]
            text = " ".join(filter(None, (_as_text(cells, x) for x in source.texts_among(found))))
            known_as = (
                cells[found["id"]] if "id" in found and _as_text(cells, found["id"]) else None
            )
            entries.append(Entry(text, known_as, line, cells))
        except InputError as error:
            raise InputError(error.problem, path, line) from None
    for names, found in islice(found_for.items(), 1):
        if others := [name for name in names if name not in found.values()]:
            texts = source.texts_among(found)
            logger.warning("%s: the text is %s, and not %s.", path, listed(texts), listed(others))
    if +source.skipped:
        logger.warning("%s: passed over %s", path, dict(+source.skipped))
    return entries


def _records(source: TextSource) -> Iterator[Record]:
    if (file_format := FileFormat.of(source.path)) is not None:
        return file_format.records(source)
    if not (lines := source.lines_after_blanks()):
        return iter(())
    if holds_json(lines.peek()[1]):
        return json_records(lines, source)
    if source.has_no_header or is_a_table(lines, source):
        return delimited_records(lines, source, bare_quotes=False)
    return one_column_records(lines, source)


def _as_text(cells: Mapping[str, Any], name: str) -> str:
    """A price or a year may be part of a record."""
    if isinstance(cell := cells[name], list | dict | bytes):
        raise InputError(f"{name!r} must be a text, not {cell!r:.60}")
    return "" if cell is None or cell != cell else str(cell).strip()
