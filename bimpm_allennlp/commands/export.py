import argparse
from pathlib import Path

from allennlp.commands import Subcommand

from bimpm_allennlp.archives.export import export
from bimpm_allennlp.commands.command import Command, load_predictor, refuse_to_overwrite


@Subcommand.register("export")
class Export(Command):
    """Write a folder that bimpm_runtime.load scores with, without AllenNLP or torch."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        _add_common_arguments(parser)
        parser.add_argument(
            "--int8", action="store_true", help="round the transformer: faster, and less exact"
        )

    def run(self, args: argparse.Namespace) -> None:
        refuse_to_overwrite(args.folder)
        export(load_predictor(args.archive, args.overrides), args.folder, in_8_bits=args.int8)


@Subcommand.register("export-onnx")
class ExportOnnx(Command):
    """Write a model over word vectors as one ONNX graph, with its vocabulary."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        _add_common_arguments(parser)

    def run(self, args: argparse.Namespace) -> None:
        refuse_to_overwrite(args.folder)
        export(load_predictor(args.archive, args.overrides), args.folder, as_onnx=True)


def _add_common_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("archive", help="a model.tar.gz")
    parser.add_argument("folder", type=Path, help="the new folder to write")
    parser.add_argument("-o", "--overrides", default="", help="settings, as for allennlp predict")
