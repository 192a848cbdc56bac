"""
`bimpm-allennlp`. It stands outside the two packages, because importing the plugin imports torch,
and an exported model is served without that.
"""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path


def main() -> None:
    if sys.argv[1:2] == ["serve"] and _served_without_the_plugin():
        return
    from bimpm_allennlp.commands.main import main as with_the_plugin

    with_the_plugin()


def _served_without_the_plugin() -> bool:
    from bimpm_runtime import InputError, load
    from bimpm_runtime.exported import SETTINGS_FILE
    from bimpm_runtime.service import command

    if find_spec("allennlp") and not any(Path(x, SETTINGS_FILE).is_file() for x in sys.argv[2:]):
        return False
    parser = argparse.ArgumentParser("bimpm-allennlp serve", description=command.__doc__)
    command.add_arguments(parser)
    try:
        command.serve(parser.parse_args(sys.argv[2:]), load)
    except (InputError, OSError) as error:
        sys.exit(str(error))
    return True


if __name__ == "__main__":
    main()
