"""`bimpm-allennlp`: this package's subcommands, from a folder with no plugins file."""

import argparse

from allennlp.commands import Subcommand

from bimpm_allennlp.commands.command import Command


def main() -> None:
    parser = argparse.ArgumentParser("bimpm-allennlp", description="Tools around BiMPM models.")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in sorted(Subcommand.list_available()):
        command = Subcommand.by_name(name)()
        if isinstance(command, Command):
            command.add_subparser(subparsers)
    args = parser.parse_args()
    args.func(args)
