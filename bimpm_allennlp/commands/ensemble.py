import argparse
from pathlib import Path

from allennlp.commands import Subcommand

from bimpm_allennlp.archives.ensemble import write_ensemble
from bimpm_allennlp.commands.command import Command, refuse_to_overwrite


@Subcommand.register("ensemble")
class JoinArchives(Command):
    """Join trained archives into one that averages their probabilities."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("archives", nargs="+", help="the members' model.tar.gz files")
        parser.add_argument("--output", type=Path, required=True, help="the archive to write")

    def run(self, args: argparse.Namespace) -> None:
        refuse_to_overwrite(args.output)
        write_ensemble(args.archives, args.output)
