"""The commands for a file of single texts."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Optional

from allennlp.commands import Subcommand

from bimpm_allennlp.commands.command import Command, load_model
from bimpm_allennlp.commands.table import Row, separator_of, write_rows
from bimpm_allennlp.data.formats.text_source import TextSource
from bimpm_allennlp.data.texts import Entry, read_texts
from bimpm_allennlp.outputs import refuse_inputs_as_outputs
from bimpm_runtime.collection import folder as folders
from bimpm_runtime.collection.index import CANDIDATES_FOR_A_DUPLICATE, CANDIDATES_FOR_A_QUERY
from bimpm_runtime.errors import InputError
from bimpm_runtime.pairs import split_text
from bimpm_runtime.requests import as_count
from bimpm_runtime.scorer import PairScorer


@Subcommand.register("index")
class MakeIndex(Command):
    """Encode a file's texts once, into a folder that `search` and `serve` open."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        _add_model_and_columns(parser)
        parser.add_argument("file", help="a text in each row")
        parser.add_argument("folder", type=Path, help="the new index")
        parser.add_argument("--id-column", default="", help="if it has no usual name")
        parser.add_argument("--add", action="store_true", help="to the index that is there")

    def run(self, args: argparse.Namespace) -> None:
        folders.refuse_other_files(args.folder)
        if folders.holds_an_index(args.folder) and not args.add:
            raise InputError("already holds an index. To add to it, give --add", str(args.folder))
        model = load_model(args.model, args.overrides)
        index = model.open_index(args.folder) if args.add else model.index()
        entries = _read(args.file, args, model)
        index.add(_texts(entries), [entry.id for entry in entries])
        index.save(args.folder)
        _say(f"Indexed {len(entries):,} texts. {args.folder} has {len(index):,}.")


@Subcommand.register("search")
class Search(Command):
    """Find the best matches in an index, for one text or for each in a file."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        _add_model_and_columns(parser)
        parser.add_argument("index", help="a folder that this model indexed")
        parser.add_argument("query", help="a text")
        parser.add_argument("--file", action="store_true", help="the query names a file of texts")
        parser.add_argument("--top-k", type=int, default=10, help="hits for each query (10)")
        _add_candidates_and_output(parser, CANDIDATES_FOR_A_QUERY)

    def run(self, args: argparse.Namespace) -> None:
        _check_output(args.output_file, args.model, args.index, args.query if args.file else None)
        model = load_model(args.model, args.overrides)
        index = model.open_index(args.index)
        if args.file:
            queries = _read(args.query, args, model)
        else:
            queries = [Entry(args.query, None, 1, {"query": args.query})]

        def rows() -> Iterator[Row]:
            for query, hits in zip(queries, found, strict=True):
                for rank, hit in enumerate(hits, start=1):
                    match = {f"match_{name}": x for name, x in hit.items() if name != "score"}
                    match["match_text"] = index.text(hit["index"])
                    yield query.cells, {"rank": rank, "score": hit["score"], **match}
                if not hits:
                    yield query.cells, {}

        found = index.search_many(_texts(queries), args.top_k, args.candidates)
        write_rows(rows(), args.output_file, ["rank", "score"])


@Subcommand.register("dedupe")
class Dedupe(Command):
    """Find the duplicates in a file, or link the records of one file to those of another."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        _add_model_and_columns(parser)
        parser.add_argument("file", help="a text in each row")
        parser.add_argument("other", nargs="?", help="a second file, to link the first one to")
        parser.add_argument("--other-column", action="append", help="if it is not --column")
        parser.add_argument("--groups", action="store_true", help="in the place of pairs")
        parser.add_argument("--threshold", type=float, help="the score to pass (the model's own)")
        _add_candidates_and_output(parser, CANDIDATES_FOR_A_DUPLICATE)

    def run(self, args: argparse.Namespace) -> None:
        if args.groups if args.other else args.other_column:
            raise InputError("--groups is for one file, and --other-column for two")
        _check_output(args.output_file, args.model, args.file, args.other)
        model = load_model(args.model, args.overrides)
        model.decision.cut_at(args.threshold)  # Better now than after all the encoding.
        settings = args.threshold, as_count(args.candidates, "--candidates", 1)
        firsts = _read(args.file, args, model)
        seconds = _read(args.other, args, model, args.other_column) if args.other else firsts
        index = model.index(_texts(seconds))
        if args.groups:
            groups = index.groups(*settings)
            rows = (
                (firsts[row].cells, {"group": number, "line": int(firsts[row].line)})
                for number, group in enumerate(groups, start=1)
                for row in group
            )
            write_rows(rows, args.output_file, ["group", "line"])
            count = sum(map(len, groups))
            return _say(f"{count:,} of {len(firsts):,} texts are in {len(groups):,} groups.")
        found = (
            index.links(_texts(firsts), *settings) if args.other else index.duplicates(*settings)
        )
        pairs = (_pair_row(x["score"], firsts[x["first"]], seconds[x["second"]]) for x in found)
        write_rows(pairs, args.output_file, ["score", "first_line", "second_line"])
        _say(f"Found {len(found):,} pairs for {len(firsts):,} texts.")


def _pair_row(score: float, first: Entry, second: Entry) -> Row:
    sides = {"first": first, "second": second}
    given = {f"{side}_{name}": x for side in sides for name, x in sides[side].cells.items()}
    return given, {"score": score, **{f"{side}_line": int(sides[side].line) for side in sides}}


def _add_model_and_columns(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a model.tar.gz, or an exported folder")
    add("--column", action="append", help="the text's name or number; several are joined")
    add("--encoding", type=encoding, default="utf-8-sig", help="if the file is not UTF-8")
    add("-o", "--overrides", default="", help="an archive's settings, as for allennlp predict")


def encoding(name: str) -> str:
    """argparse gives this function's name in its message."""
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError from None
    return name


def _add_candidates_and_output(parser: argparse.ArgumentParser, usual: int) -> None:
    add = parser.add_argument
    add(
        "--candidates",
        type=int,
        default=usual,
        help=f"nearest texts to compare with each ({usual})",
    )
    add(
        "--output-file",
        help="a .csv or .tsv table, or else JSON lines, which are printed by default",
    )


def _read(
    path: str, args: argparse.Namespace, model: PairScorer, names: Optional[list[str]] = None
) -> list[Entry]:
    source = TextSource(path, args.encoding, keeps_cells=True)
    source.chosen, source.chosen_id = names or args.column or (), getattr(args, "id_column", "")
    entries = read_texts(source)
    for entry in entries:  # The index would refuse it too, but could not give the line.
        split_text(entry.text, model.split, "the text", path, entry.line)
    return entries


def _texts(entries: Sequence[Entry]) -> list[str]:
    return [entry.text for entry in entries]


def _check_output(output: Optional[str], *inputs: Optional[str]) -> None:
    refuse_inputs_as_outputs(inputs, [output])
    separator_of(output)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
