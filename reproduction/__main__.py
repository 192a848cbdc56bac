import argparse
import sys
from pathlib import Path

from allennlp.common.checks import ConfigurationError

from reproduction import published, report
from reproduction.runs import CONFIGS, ENSEMBLE, Run
from reproduction.schedule import Records, complete

GROUPS = {
    "paper": list(published.BIMPM),
    "table1": [name for _, name, _ in published.ABLATIONS],
    "table2": [name for _, name, _ in published.BASELINES],
    "table3": [name for _, name, _ in published.ENTAILMENT],
    "figure3": [name for _, name, _ in published.PERSPECTIVES],
    "strong": [name for name in published.MAIN if name.startswith("strong/")],
    "transformer": [name for name in published.MAIN if name.startswith("transformer/")],
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m reproduction")
    add = parser.add_argument
    add("configs", nargs="*", help=f"such as strong/snli, or groups: {' '.join(GROUPS)} (all)")
    add("--seeds", type=int, default=3, help="uses seeds 1 to this (3)")
    add("--data", type=Path, help="a local folder, in the place of the public data")
    add("--vectors", type=Path, help="a word vector file, in the place of the public GloVe")
    add("--output", type=Path, default=Path("runs/results"), help="records, tables and plot")
    add("--models", type=Path, default=Path("runs/models"), help="each run's log and archive")
    add("--jobs", type=int, default=1, help="runs side by side, which share the threads (1)")
    add("--untimed", action="store_true", help="leaves prediction speed for an idle machine")
    args = parser.parse_args()
    if min(args.seeds, args.jobs) < 1:
        parser.error("--seeds and --jobs must be at least 1")
    if args.vectors and not args.vectors.is_file():
        parser.error(f"{args.vectors}: there is no such file")
    names = (x.removeprefix("training_configs/").removesuffix(".jsonnet") for x in args.configs)
    args.configs = [name for x in list(names) or GROUPS for name in GROUPS.get(x, [x])]
    for name in args.configs:
        if name != ENSEMBLE and not (CONFIGS / f"{name}.jsonnet").is_file():
            parser.error(f"{name} is neither a group nor a config in training_configs/")
    return args


def main() -> None:
    args = parse_arguments()
    places = [path and path.resolve() for path in (args.models, args.data, args.vectors)]
    # Seed by seed, so that an interrupted command has something for every row.
    runs = [
        Run(name, seed, *places)
        for seed in range(1, args.seeds + 1)
        for name in dict.fromkeys(args.configs)
        if name != ENSEMBLE or seed == 1
    ]
    records = Records(args.output / "records.jsonl")
    try:
        failed = complete(runs, records, args.jobs, timed=not args.untimed)
    except ConfigurationError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command will go on from here.")
    if finished := list(records.read().values()):
        (args.output / "tables.md").write_text(report.tables(finished), encoding="utf-8")
        report.plot_perspectives(finished, args.output / "perspectives.svg")
        print(f"The tables are in {args.output / 'tables.md'}.")
    if failed:
        sys.exit(f"These runs failed: {'; '.join(map(str, failed))}")


if __name__ == "__main__":
    main()
