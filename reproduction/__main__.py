import argparse
import sys
from pathlib import Path

from allennlp.common.checks import ConfigurationError

from reproduction import own_data, own_data_tables, published, report
from reproduction.runs import CONFIGS, ENSEMBLE, Run
from reproduction.schedule import Records, complete, complete_trials

OWN_DATA = "own_data"
GROUPS = {
    OWN_DATA: [],  # It trains no benchmark's config.
    "paper": list(published.BIMPM),
    "table1": [name for _, name, _ in published.ABLATIONS],
    "table2": [name for _, name, _ in published.BASELINES],
    "table3": [name for _, name, _ in published.ENTAILMENT],
    "figure3": [name for _, name, _ in published.PERSPECTIVES],
    **{
        recipe: [name for name in published.MAIN if name.startswith(f"{recipe}/")]
        for recipe in ("strong", "fast", "custom", "transformer")
    },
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
    asked = list(names)
    if OWN_DATA in asked and not args.data:
        parser.error(f"the sets of {OWN_DATA} have no public address: give --data")
    args.own_data = OWN_DATA in asked or (not asked and args.data and own_data.is_in(args.data))
    args.configs = [name for x in asked or GROUPS for name in GROUPS.get(x, [x])]
    for name in args.configs:
        if name != ENSEMBLE and not (CONFIGS / f"{name}.jsonnet").is_file():
            parser.error(f"{name} is neither a group nor a config in training_configs/")
    return args


def reproduce_own_data(args: argparse.Namespace) -> list[own_data.Trial]:
    if not own_data.is_in(args.data):
        raise ConfigurationError(f"{args.data} needs the folders {', '.join(own_data.DATA_SETS)}")
    records, page = Records(args.output / "own_data.jsonl"), args.output / "own_data.md"
    failed = complete_trials(own_data.trials(args.data.resolve(), args.seeds), records, args.jobs)
    if finished := list(records.read().values()):
        page.write_text("\n".join(own_data_tables.tables(finished)), encoding="utf-8")
        print(f"The tables for own data are in {page}.")
    return failed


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
        failed: list = reproduce_own_data(args) if args.own_data else []
        failed += complete(runs, records, args.jobs, timed=not args.untimed) if runs else []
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
