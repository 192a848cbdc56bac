import argparse
import sys
from pathlib import Path

from allennlp.commands import Subcommand
from allennlp.common.checks import ConfigurationError

from bimpm_allennlp.predictors.pair_predictor import PairPredictor
from bimpm_runtime.errors import InputError
from bimpm_runtime.exported import SETTINGS_FILE, load
from bimpm_runtime.scorer import PairScorer


class Command(Subcommand):
    """A subcommand of both `bimpm-allennlp` and `allennlp`. Its docstring is its help."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        raise NotImplementedError

    def run(self, args: argparse.Namespace) -> None:
        raise NotImplementedError

    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        subparser = parser.add_parser(self.name, description=self.__doc__, help=self.__doc__)
        self.add_arguments(subparser)
        subparser.set_defaults(func=self._run_or_exit)
        return subparser

    def _run_or_exit(self, args: argparse.Namespace) -> None:
        try:
            self.run(args)
        except (ConfigurationError, InputError, OSError) as error:
            sys.exit(str(error))


def refuse_to_overwrite(*paths: Path) -> None:
    for path in paths:
        if path.exists():
            raise InputError("already exists, and is left as it is", str(path))


def load_predictor(archive: str, overrides: str = "") -> PairPredictor:
    predictor = PairPredictor.from_path(archive, overrides=overrides)
    if not isinstance(predictor, PairPredictor):
        raise InputError("is not one of this package's models", archive)
    return predictor


def load_model(path: str, overrides: str = "") -> PairScorer:
    """An archive or an exported folder."""
    if overrides and "{" not in overrides:
        raise InputError(f"-o takes settings in braces, not {overrides!r}. Try --output-file")
    if not Path(path, SETTINGS_FILE).is_file():
        return load_predictor(path, overrides)
    if overrides:
        raise InputError("is an export, whose settings are fixed. Give -o to `export`", path)
    return load(path)
