"""Decides which runs are still to do, and does them side by side."""

import json
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from allennlp.common.checks import ConfigurationError
from filelock import FileLock

from reproduction.own_data import Trial
from reproduction.runs import Record, Run


class Records:
    """A JSON Lines file with one line for each finished run."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> dict[tuple[str, int], Record]:
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        return {(x["config"], x["seed"]): x for x in map(json.loads, filter(str.strip, lines))}

    def save(self, record: Record) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.path}.lock"):
            records = {**self.read(), (record["config"], record["seed"]): record}
            partial = self.path.with_suffix(".partial")
            partial.write_text("".join(json.dumps(records[key]) + "\n" for key in sorted(records)))
            partial.replace(self.path)


def complete(runs: Sequence[Run], records: Records, jobs: int, timed: bool = True) -> list[Run]:
    """Gives every run a record, and returns those that failed."""
    finished = records.read()
    _refuse_other_settings(runs, finished, records.path)
    waiting = [run for run in runs if (run.name, run.seed) not in finished]
    print(f"{len(runs) - len(waiting)} of {len(runs)} runs are already finished.")
    ensembles = [run for run in waiting if run.members]
    singles = {str(run): run for run in waiting if not run.members}
    for member in (member for ensemble in ensembles for member in ensemble.members):
        if (member.name, member.seed) not in finished or not member.is_trained():
            singles[str(member)] = member

    failed: list[Run] = []
    threads = max(1, torch.get_num_threads() // jobs)
    for stage in (list(singles.values()), ensembles):
        for run, record in _in_processes(Run.finish, stage, jobs, threads, failed):
            records.save(record)
            print(f"{run}: dev {record['dev']}", flush=True)

    # One at a time and on one thread, after all training, so that the rates are comparable.
    finished = records.read()
    untimed = [
        run
        for run in runs
        if timed
        and run.seed == min((seed for name, seed in finished if name == run.name), default=None)
        and "pairs_per_second" not in finished[run.name, run.seed]
        and run.is_trained()
    ]
    for run, rate in _in_processes(Run.pairs_per_second, untimed, 1, 1, failed):
        records.save({**finished[run.name, run.seed], "pairs_per_second": rate})
    return failed


def complete_trials(trials: Sequence[Trial], records: Records, jobs: int) -> list[Trial]:
    """The same for the recipes for own data. Each has one thread, as their times are compared."""
    finished = records.read()
    waiting = [trial for trial in trials if (trial.name, trial.seed) not in finished]
    print(f"{len(trials) - len(waiting)} of {len(trials)} trials are already finished.")
    failed: list[Trial] = []
    for trial, record in _in_processes(Trial.finish, waiting, jobs, 1, failed):
        records.save(record)
        print(f"{trial} is finished.", flush=True)
    return failed


def _refuse_other_settings(runs: Sequence[Run], finished: dict, path: Path) -> None:
    """A mean or a comparison over runs that saw different data or settings would mean nothing."""
    by_benchmark = {run.benchmark.title: run for run in runs}
    for (name, seed), record in finished.items():
        run = by_benchmark.get(record["benchmark"])
        if run and replace(run, name=name, seed=seed).fingerprint != record["fingerprint"]:
            raise ConfigurationError(
                f"{path} has {name} with other settings or data. Remove its lines and its models, "
                "or choose another --output and --models"
            )


def _in_processes[Job: (Run, Trial)](
    work: Callable[[Job], Any], runs: list[Job], jobs: int, threads: int, failed: list[Job]
) -> Iterator[tuple[Job, Any]]:
    """A failed run is named and costs no other its result."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(jobs, context, _prepare_worker, (threads,)) as pool:
        futures = {pool.submit(work, run): run for run in runs}
        try:
            for future in as_completed(futures):
                if error := future.exception():
                    print(
                        f"{futures[future]} failed: {type(error).__name__}: {error}",
                        file=sys.stderr,
                    )
                    failed.append(futures[future])
                else:
                    yield futures[future], future.result()
        except BaseException:
            # After Ctrl-C, a worker would go on to the next run. Checkpoints survive a kill.
            for worker in multiprocessing.active_children():
                worker.kill()
            raise


def _prepare_worker(threads: int) -> None:
    torch.set_num_threads(threads)
    # Each run's folder has its log.
    sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115
