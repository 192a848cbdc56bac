from collections.abc import Iterator

from bimpm_allennlp.data.formats.source import FileFormat, Record, Source
from bimpm_allennlp.files import open_bytes
from bimpm_runtime.errors import InputError, RowNumber

_ROWS_AT_A_TIME = 4096


@FileFormat.register("parquet")
class Parquet(FileFormat):
    def records(self, source: Source) -> Iterator[Record]:
        import pyarrow.parquet  # Only now, because it slows every command's start.

        number = 0
        try:
            with open_bytes(source.path) as stream:
                file = pyarrow.parquet.ParquetFile(stream)
                # Other columns, such as embeddings, may be large. Only their names are passed on.
                blank = dict.fromkeys(file.schema_arrow.names)
                found = source.roles_among(list(blank))
                texts = source.texts_among(found)
                wanted = None if source.keeps_cells else [*{*found.values()}]
                for batch in file.iter_batches(_ROWS_AT_A_TIME, columns=wanted):
                    for row in batch.to_pylist():
                        empty = {name: "" for name in texts if row[name] is None}
                        yield RowNumber(number := number + 1), blank | row | empty
        except pyarrow.ArrowException as error:
            raise InputError(f"is not a whole Parquet file ({error})", source.path) from None
        except InputError as error:
            raise InputError(error.problem, source.path) from None
