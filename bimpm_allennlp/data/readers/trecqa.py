import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from allennlp.data import DatasetReader
from more_itertools import peekable

from bimpm_allennlp.data.formats.source import BLANK_ROWS, NumberedLine, Source
from bimpm_allennlp.data.readers.pair_reader import PairReader
from bimpm_runtime.errors import InputError
from bimpm_runtime.labels import clean_label
from bimpm_runtime.pairs import Pair
from bimpm_runtime.requests import Request

_FOUR_FILES = ("a.toks", "b.toks", "sim.txt", "id.txt")
_TAG = re.compile(
    r"""<(/?)(qapairs|question|positive|negative)(?:\s+id\s*=\s*['"]?([^'">]*)['"]?)?\s*>""", re.I
)


@DatasetReader.register("bimpm_trecqa")
class TrecQaReader(PairReader):
    """
    TREC-QA as a pseudo-XML file, or as a folder of `a.toks`, `b.toks`, `sim.txt` and `id.txt`;
    by default, the clean version. Registered as a `DatasetReader` named "bimpm_trecqa".
    """

    default_questions = "clean"

    def read_rows(self, source: Source) -> Iterator[Request]:
        if os.path.isdir(source.path):
            return self._read_four_files(source.path, source.skipped)
        return super().read_rows(source)

    def parse(self, lines: peekable, source: Source) -> Iterator[Request]:
        if lines.peek()[1].lstrip().startswith("<"):
            return _parse_pseudo_xml(lines, source.path, source.skipped)
        return super().parse(lines, source)

    def _read_four_files(self, folder: str, skipped: Counter) -> Iterator[Pair]:
        paths = [os.path.join(folder, name) for name in _FOUR_FILES]
        rows = zip_longest(*(self._source(path).lines() for path in paths))
        for number, row in enumerate(rows, start=1):
            question, answer, label, group = cells = [x[1].strip() if x else "" for x in row]
            if not any(cells):
                skipped[BLANK_ROWS] += 1
            elif None in row:
                raise InputError("ends before the other files", paths[row.index(None)], number)
            else:
                yield Pair(question, answer, clean_label(label) or None, None, group, number)


def _parse_pseudo_xml(lines: Iterable[NumberedLine], path: str, skipped: Counter) -> Iterator[Pair]:
    """The files are not XML (they have bare `&`s). A block's first line is its tokens."""
    opened: list[str] = []
    group = question = text = None
    number = start = candidates = 0
    for number, line in lines:
        tag = _TAG.fullmatch(line.strip())
        if tag is None:
            if len(opened) == 2 and text is None and line != "\n":
                text, start = " ".join(line.split()), number
            elif len(opened) < 2 and line.strip() and not line.startswith(("<?", "<!--")):
                raise InputError("has text outside a question or answer", path, number)
            continue
        closes, name = tag[1], tag[2].lower()
        if not (opened[-1:] == [name] if closes else len(opened) == (name != "qapairs")):
            raise InputError(f"{line.strip()} is out of place", path, number)
        if not closes:
            opened.append(name)
            text, start = None, number
            if name == "qapairs":
                group, question, candidates = tag[3] or "", None, 0
        elif opened.pop() == "question":
            question = text or ""
        elif name == "qapairs":
            skipped["questions with no candidates"] += not candidates
        elif question is None:
            raise InputError("has an answer before its question", path, start)
        else:
            candidates += 1
            yield Pair(question, text or "", str(int(name == "positive")), None, group, start)
    if opened:
        raise InputError(f"ends inside <{opened[-1]}>", path, number)
