import codecs
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, Optional, Union

from allennlp.common.checks import ConfigurationError
from allennlp.data import DatasetReader, Instance, TokenIndexer, Tokenizer
from more_itertools import peekable

from bimpm_allennlp.data import labelled
from bimpm_allennlp.data.formats.delimited import delimited_records
from bimpm_allennlp.data.formats.json_text import holds_json, json_records
from bimpm_allennlp.data.formats.source import FileFormat, Record, Source
from bimpm_allennlp.data.hold_out import choose_held_out
from bimpm_allennlp.data.indexer import WordIndexer
from bimpm_allennlp.data.labelled import QUESTION_FILTERS
from bimpm_allennlp.data.negatives import with_negatives
from bimpm_allennlp.data.pairs import to_instance
from bimpm_allennlp.data.pieces import PieceIndexer, PieceTokenizer
from bimpm_allennlp.data.survey import Header, Survey, Task, is_symmetric
from bimpm_allennlp.data.targets import KINDS, NUMERIC_KINDS, Target
from bimpm_allennlp.data.tokenizer import PairSplitter, WordTokenizer
from bimpm_allennlp.files import keep_for_rereading
from bimpm_runtime.columns import ROLES, Columns
from bimpm_runtime.errors import InputError
from bimpm_runtime.labels import clean_label
from bimpm_runtime.pairs import Pair
from bimpm_runtime.requests import Request, to_request

logger = logging.getLogger(__name__)

# A file, or {"file": ..., "part": "train" or "held_out"}.
DataPath = Union[str, os.PathLike, dict[str, str]]


def file_of(data_path: DataPath) -> str:
    return str(data_path["file"] if isinstance(data_path, dict) else data_path)


@DatasetReader.register("bimpm_pairs")
class PairReader(DatasetReader):
    """
    Reads pairs of texts from a table or JSON file, and is the core of every other reader.

    Registered as a `DatasetReader` named "bimpm_pairs". Instances have the fields `premise`,
    `hypothesis`, `label` and `metadata`.

    # Parameters

    tokenizer, token_indexers : By default, "bimpm_words".
    columns : Names for any of "premise", "hypothesis", "label", "id" and "group"; "" for none.
    column_order : Those roles in order, for a file with no header; "" for a column to ignore.
    target, labels, scale, ranking : What the file asks. By default, it is worked out from the file.
    questions : Which questions to train or evaluate on: "all", those "answered" by some
        candidate, or the "clean" ones, which also have a wrong candidate.
    encoding : Any of Python's.
    held_out_share, held_out_seed : For a file that gives both training and validation pairs.
    must_fit : The name of a transformer. A pair with more word pieces than it reads is refused.
    training_columns, training_column_order : What an archive keeps of `columns` and
        `column_order`. They apply only to a file that they fit.
    """

    # What a format's own reader may change.
    default_column_order: Optional[Sequence[str]] = None
    default_questions = "all"
    bare_quotes = False

    def __init__(
        self,
        tokenizer: Optional[Tokenizer] = None,
        token_indexers: Optional[dict[str, TokenIndexer]] = None,
        columns: Optional[dict[str, str]] = None,
        column_order: Optional[list[str]] = None,
        questions: Optional[str] = None,
        encoding: str = "utf-8-sig",
        held_out_share: float = 0.1,
        held_out_seed: int = 0,
        must_fit: Optional[str] = None,
        training_columns: Optional[dict[str, str]] = None,
        training_column_order: Optional[list[str]] = None,
        target: Optional[str] = None,
        labels: Optional[list[Any]] = None,
        scale: Optional[list[float]] = None,
        ranking: Optional[bool] = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            manual_distributed_sharding=True, manual_multiprocess_sharding=True, **kwargs
        )
        self.tokenizer = tokenizer or WordTokenizer()
        usual = PieceIndexer(tokenizer) if isinstance(tokenizer, PieceTokenizer) else WordIndexer()
        self.token_indexers = token_indexers or {"tokens": usual}
        usual_order = None if training_column_order else self.default_column_order
        self.columns = Columns(
            tuple((columns or {}).items()),
            tuple(column_order or usual_order or ()),
            tuple((training_columns or {}).items()),
            tuple(training_column_order or ()),
        )
        self.questions = questions or self.default_questions
        self.encoding = encoding
        self.kind, self.ranking = target, ranking
        self._target = None
        if scale or labels:
            self.kind = target or ("scores" if scale else "classes")
            self._target = Target(self.kind, list(map(str, labels or ())), scale)
        if labels and (scale or target in NUMERIC_KINDS):
            raise ConfigurationError("labels are for classes, and a scale is for numbers")
        if target not in (None, *KINDS):
            raise ConfigurationError(f"target is one of {KINDS}, not {target!r}")
        self.held_out_share = held_out_share
        self.held_out_seed = held_out_seed
        self.splitter = PairSplitter(self.tokenizer, must_fit)
        if unknown := {*(columns or ()), *(column_order or ())} - {*ROLES, ""}:
            raise ConfigurationError(f"a column's role is one of {ROLES}, not {sorted(unknown)}")
        if column_order and not {"premise", "hypothesis"} <= set(column_order):
            raise ConfigurationError("column_order needs a premise and a hypothesis")
        if self.questions not in QUESTION_FILTERS:
            raise ConfigurationError(f"questions must be one of {list(QUESTION_FILTERS)}")
        try:
            codecs.lookup(encoding)
        except LookupError as error:
            raise ConfigurationError(f"{error}; try cp1252, latin-1 or utf-16") from None
        if not 0 < held_out_share < 1:
            raise ConfigurationError("held_out_share must be between 0 and 1")

    def read_requests(self, path: str, keeps_cells: bool = False) -> Iterator[Request]:
        """Every row, labelled or not, with no filter: what a prediction reads."""
        source = Source(path, self.encoding, self.columns, keeps_cells)
        if not (rows := peekable(self.read_rows(source))):
            raise InputError("has a header and no rows", path)
        yield from rows
        if +source.skipped:
            logger.warning("%s: no results for %s", path, dict(+source.skipped))

    def read_pairs(self, path: str) -> Iterator[Pair[str]]:
        return labelled.as_pairs(self.read_rows(self._source(path)), path)

    def read_rows(self, source: Source) -> Iterator[Request]:
        if (file_format := FileFormat.of(source.path)) is not None:
            return _to_requests(file_format.records(source), source)
        if not (lines := source.lines_after_blanks()):
            raise InputError("is empty", source.path)
        return self.parse(lines, source)

    def parse(self, lines: peekable, source: Source) -> Iterator[Request]:
        """A text file's numbered lines, from the first that is not blank."""
        if holds_json(lines.peek()[1]):
            return _to_requests(json_records(lines, source), source)
        return _to_requests(delimited_records(lines, source, self.bare_quotes), source)

    def survey(self, path: str, kind: Optional[str] = None) -> Task:
        """What the file asks. `kind` is a default for the target."""
        source, kind, ranking = self._source(path), self.kind or kind, self.ranking
        survey, header = Survey(self._checked(source, kind)), Header(source)
        if ranking is None and self.kind == "relevance":
            ranking = True
        elif ranking is None and "group" not in dict(self.columns.names):
            ranking = survey.ranking(header)
        ranks = survey.has_groups if ranking is None else ranking
        target = self._target or survey.target(header, kind, ranks, path)
        if target.kind == "matches" and self.ranking is None:
            ranking = ranks = True
        return Task(target, ranking, ranks, is_symmetric(target, ranks, header))

    def read_labelled_pairs(self, data_path: DataPath) -> Iterator[Pair[str]]:
        """The pairs to train or evaluate on."""
        source = self._source(path := file_of(data_path))
        target = self._target or self.survey(path).target
        if target.kind == "matches" != self.kind:  # Only training may decide to draw negatives.
            target = self.survey(path, "classes").target
        pairs = self._filtered(source, target)
        if isinstance(data_path, dict):
            every = self._filtered(self._source(path), target)
            is_held_out = choose_held_out(every, self.held_out_share, self.held_out_seed, path)
            wanted = {"train": False, "held_out": True}[data_path["part"]]
            pairs = compress(pairs, (is_held == wanted for is_held in is_held_out))
        return labelled.counted(pairs, path, source.skipped)

    def text_to_instance(
        self, premise: str, hypothesis: str, label: Optional[str] = None
    ) -> Instance:
        label = None if label is None else clean_label(label)
        return to_instance(self.splitter(Pair(premise, hypothesis, label)))

    def apply_token_indexers(self, instance: Instance) -> None:
        for name in ("premise", "hypothesis"):
            instance[name].token_indexers = self.token_indexers  # type: ignore[attr-defined]

    def _read(self, file_path: DataPath) -> Iterable[Instance]:
        for pair in self.shard_iterable(self.read_labelled_pairs(file_path)):
            yield to_instance(self.splitter(pair, file_of(file_path)))

    def _source(self, path: str) -> Source:
        return Source(path, self.encoding, self.columns)

    def _filtered(self, source: Source, target: Target) -> Iterator[Pair[str]]:
        passing = None
        if self.questions != "all":
            pairs = self._labelled(self._source(source.path), target)
            passing = labelled.passing_questions(pairs, self.questions, source.path)
        for pair in self._labelled(source, target):
            if passing is None or pair.group in passing:
                yield pair
            else:
                source.skipped[QUESTION_FILTERS[self.questions]] += 1

    def _labelled(self, source: Source, target: Target) -> Iterator[Pair[str]]:
        path, checked = source.path, self._checked(source, target.kind)
        pairs = labelled.with_target(checked, path, source.skipped, target, self.ranking)
        if target.kind != "matches":
            return pairs
        every = list(pairs)
        return with_negatives(every, path) if {x.label for x in every} == {"1"} else iter(every)

    def _checked(self, source: Source, kind: Optional[str]) -> Iterator[Pair[str]]:
        keep_for_rereading(source.path)
        pairs = labelled.as_pairs(self.read_rows(source), source.path)
        return labelled.require_labels(pairs, source, kind)


def _to_requests(records: Iterable[Record], source: Source) -> Iterator[Request]:
    for place, (line, record) in enumerate(records):
        request = to_request(record, source.columns, source.path, line)
        is_named = isinstance(record, Mapping)
        if place == 0 and is_named and "candidates" not in record:
            source.names = list(record)
        yield request._replace(cells=record) if source.keeps_cells and is_named else request
