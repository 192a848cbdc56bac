import argparse
import json
from pathlib import Path

from allennlp.commands import Subcommand

from bimpm_allennlp.commands.command import Command, load_predictor, refuse_to_overwrite


@Subcommand.register("explain")
class Explain(Command):
    """Show which words of a pair matched, and how much each moved the decision."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("archive", help="a model.tar.gz")
        parser.add_argument("premise")
        parser.add_argument("hypothesis")
        parser.add_argument(
            "--html", type=Path, help="write this new page instead of printing JSON"
        )

    def run(self, args: argparse.Namespace) -> None:
        if args.html:
            refuse_to_overwrite(args.html)
        explanation = load_predictor(args.archive).explain(args.premise, args.hypothesis)
        if args.html:
            args.html.parent.mkdir(parents=True, exist_ok=True)
            args.html.write_text(explanation.to_html(), encoding="utf-8")
        else:
            print(json.dumps(explanation.to_json()))
