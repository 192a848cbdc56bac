import argparse

from allennlp.commands import Subcommand

from bimpm_allennlp.commands.command import Command, load_model
from bimpm_runtime.service import command


@Subcommand.register("serve")
class Serve(Command):
    __doc__ = command.__doc__

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        command.add_arguments(parser)

    def run(self, args: argparse.Namespace) -> None:
        command.serve(args, load_model)
