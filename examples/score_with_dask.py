"""
Scores a Parquet data set on Dask's distributed scheduler. A worker holds one partition at a time.

    python examples/score_with_dask.py exported pairs/ scored/ --scheduler tcp://HOST:8786

Every worker must see the exported folder, and both data sets, under the same names.
"""

import argparse

import dask
import dask.dataframe
import fsspec
import pandas
from dask.distributed import Client

import bimpm_runtime


def with_answers(pairs, model, partition_info=None):
    try:
        answers = model.predict_many(pairs) if len(pairs) else []
    except bimpm_runtime.InputError as error:
        raise ValueError(f"in partition {partition_info['number']}: {error}") from None
    columns = {}
    if model.decision.scale is not None:
        columns["predicted_score"] = pandas.array([x["score"] for x in answers], float)
    else:
        columns["predicted_label"] = pandas.array([x["label"] for x in answers], "string")
        for label in model.decision.labels:
            chances = [x["probabilities"][label] for x in answers]
            columns[f"probability_{label}"] = pandas.array(chances, float)
    return pairs.assign(**columns)


def score(folder, source, destination):
    file_system, path = fsspec.url_to_fs(str(destination))
    if file_system.exists(path) and file_system.ls(path):
        raise SystemExit(f"{destination} is not empty, and its files would mix with the new ones")
    # Dask runs a task on each core, so the model takes one thread. It travels as its folder's name.
    model = bimpm_runtime.load(folder, threads=1)
    pairs = dask.dataframe.read_parquet(source, blocksize="16MB")
    meta = with_answers(pairs._meta, model)
    scored = pairs.map_partitions(with_answers, dask.delayed(model, traverse=False), meta=meta)
    scored.to_parquet(destination, write_index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[1])
    for name in ("folder", "source", "destination"):
        parser.add_argument(name)
    parser.add_argument("--scheduler", help="by default, a cluster on this machine")
    args = parser.parse_args()
    with Client(args.scheduler):
        score(args.folder, args.source, args.destination)
