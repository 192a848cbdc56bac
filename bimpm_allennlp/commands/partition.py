import argparse
from pathlib import Path

from allennlp.commands import Subcommand

from bimpm_allennlp.commands.command import Command, refuse_to_overwrite
from bimpm_allennlp.data.partition import PARTS, write_partition


@Subcommand.register("partition-quora")
class PartitionQuora(Command):
    """Split Quora's original release into train.tsv, dev.tsv and test.tsv, as the paper did."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("original", help="quora_duplicate_questions.tsv, or its address")
        parser.add_argument("folder", type=Path, help="where to write the three files")
        parser.add_argument("--per-class", type=int, default=5000, help="for dev, and for test")
        parser.add_argument("--seed", type=int, default=0, help="fixes the draw")

    def run(self, args: argparse.Namespace) -> None:
        refuse_to_overwrite(*(args.folder / f"{part}.tsv" for part in PARTS))
        write_partition(args.original, args.folder, args.per_class, args.seed)
