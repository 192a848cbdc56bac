import argparse
import contextlib
import logging
import os
import platform
import re
import tempfile
from importlib.metadata import version
from pathlib import Path

import torch

from benchmarks import (
    collection,
    deployed,
    gpu,
    growth,
    layers,
    prediction,
    reading,
    recipes,
    service,
    training,
)
from benchmarks.bench import Bench
from bimpm_runtime.kernels.lanes import LANES

GROUPS = {
    group.__name__: group
    for group in (
        *(layers.matcher, training.train, prediction.predict, prediction.evaluate),
        *(training.train_large, prediction.predict_large, training.memory),
        *(deployed.cross_encoder, deployed.cores, deployed.start_up, layers.limit),
        *(prediction.others, training.train_baselines, training.bfloat16),
        *(recipes.recipes, recipes.recipes_on_more, gpu.gpu),
        *(growth.more_pairs, growth.longer_texts, reading.formats),
        *(collection.search, collection.dedupe, collection.dedupe_more, service.service),
    )
}
# One is by far the longest, and the other needs a GPU.
BY_DEFAULT = [name for name in GROUPS if name not in ("recipes_on_more", "gpu")]


def describe_machine() -> str:
    details = Path("/proc/cpuinfo")
    named = details.exists() and re.search(r"model name\s*: (.*)", details.read_text())
    packages = ", ".join(f"{x} {version(x)}" for x in ("torch", "numba", "onnxruntime", "allennlp"))
    processor = named[1] if named else platform.processor()
    card = f"{torch.cuda.get_device_name()}, " if torch.cuda.is_available() else ""
    return (
        f"{card}{processor} ({torch.backends.cpu.get_cpu_capability()}), {torch.get_num_threads()} "
        f"threads, kernels of {LANES} lanes, Python {platform.python_version()}, {packages}"
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("rows", nargs="*", help=f"among: {' '.join(GROUPS)}")
    parser.add_argument("--data", type=Path, help="has quora/train.tsv and wikiqa/train.tsv")
    parser.add_argument("--pairs", type=int, default=1024, help="for each timing")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.rows) - set(GROUPS):
        parser.error(f"there are no rows named {sorted(unknown)}")
    logging.disable(logging.WARNING)

    print(f"{describe_machine()}. Median (least–most) of {args.rounds} rounds.\n")
    print("| Work | Ours | Against | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, open(os.devnull, "w") as nowhere:
        bench = Bench(args.data, Path(folder), args.pairs, args.rounds)
        for name in args.rows or BY_DEFAULT:
            with contextlib.redirect_stderr(nowhere):
                for row in GROUPS[name](bench):
                    print(row, flush=True)


main()
