import argparse
import shutil
from pathlib import Path

from allennlp.commands import Subcommand

from bimpm_allennlp.commands.command import Command, refuse_to_overwrite

_PACKAGE = Path(__file__).parents[1]
_CONTENTS = ("training_configs/**/*.*", "fixtures/sample/*", ".allennlp_plugins")


@Subcommand.register("init")
class Init(Command):
    """Write the configs, the sample and .allennlp_plugins into a folder, overwriting nothing."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("folder", type=Path)

    def run(self, args: argparse.Namespace) -> None:
        # A wheel carries these files in `starter`; a checkout has them beside the package.
        source = _PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parent
        names = [file.relative_to(source) for pattern in _CONTENTS for file in source.glob(pattern)]
        refuse_to_overwrite(*(args.folder / name for name in names))
        for name in names:
            (args.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, args.folder / name)
        print(f"In {args.folder}, try: allennlp train training_configs/demo.jsonnet -s run")
