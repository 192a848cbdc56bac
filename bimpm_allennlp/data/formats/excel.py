import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from more_itertools import map_reduce
from python_calamine import CalamineError, CalamineWorkbook

from bimpm_allennlp.data.formats.layout import TOP_ROWS, find_header, table_records
from bimpm_allennlp.data.formats.source import FileFormat, Record, Row, Source
from bimpm_allennlp.files import open_bytes
from bimpm_runtime.errors import InputError, RowNumber


@FileFormat.register("xlsx")
@FileFormat.register("xlsm")
@FileFormat.register("xls")
class Excel(FileFormat):
    """The one sheet of a workbook that holds the texts."""

    def records(self, source: Source) -> Iterator[Record]:
        try:
            with open_bytes(source.path) as stream:
                book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
            every = (book.get_sheet_by_name(x, load_merged_cells=True) for x in book.sheet_names)
            sheets = [x for x in every if x.height]
        except CalamineError as error:
            raise InputError(f"is not a whole Excel workbook ({error})", source.path) from None
        if not sheets:
            raise InputError("is empty", source.path)
        sheet, *others = [x for x in sheets if _has_header(x, source)] or sheets
        if others:
            problem = (
                f"the texts could be on any of the sheets {[x.name for x in (sheet, *others)]}"
            )
            raise InputError(f"{problem}. Save the right one by itself", source.path)
        source.skipped["other sheets"] += len(sheets) - 1
        return table_records(_rows(sheet), source)


def _has_header(sheet: Any, source: Source) -> bool:
    with suppress(LookupError):
        find_header(list(islice(_rows(sheet), TOP_ROWS)), source)
        return True
    return False


def _rows(sheet: Any) -> Iterator[Row]:
    """Each cell as the sheet shows it: 1 rather than 1.0, and an error such as #N/A as text."""
    merged_from = map_reduce(sheet.merged_cell_ranges, lambda corners: corners[0][0])
    merged: dict[int, tuple[int, str]] = {}  # For a column: the last row, and the text.
    for row, cells in enumerate(sheet.iter_rows(preserve_errors=True)):
        texts = [f"{x:.15g}" if isinstance(x, float) else str(x).strip() for x in cells]
        for (_, left), (last_row, _) in merged_from.get(row, ()):
            if 0 <= (column := left - sheet.start[1]) < len(texts):
                merged[column] = last_row, texts[column]
        # A question that is merged down beside its answers is stored only in its first row.
        for column, (last_row, text) in merged.items() if any(texts) else ():
            if row <= last_row:
                texts[column] = text
        yield RowNumber(row + 1), texts
