"""Turns records into Markdown tables and the plot."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean, median, stdev, variance
from typing import Optional

import matplotlib
from matplotlib.figure import Figure

from reproduction import published
from reproduction.benchmarks import BY_READER
from reproduction.runs import Record

_WHOLE = {x.title: x.training_pairs for x in BY_READER.values()}


def tables(records: Sequence[Record]) -> str:
    sections = {
        "Four benchmarks, on test": _main_table(records),
        "Table 1: ablations, Quora dev": _comparison(records, published.ABLATIONS, "quora", "dev"),
        "Table 2: baselines, Quora test": _comparison(records, published.BASELINES, "quora"),
        "Table 3: SNLI test": _comparison(records, published.ENTAILMENT, "snli"),
        "Figure 3: perspectives, Quora dev": _comparison(
            records, published.PERSPECTIVES, "quora", "dev", "Perspectives"
        ),
    }
    return "\n".join(f"### {title}\n\n{table}" for title, table in sections.items() if table)


def plot_perspectives(records: Sequence[Record], path: Path) -> None:
    """A dot for each run, and a line through the means. One point alone is no curve."""
    runs = {int(count): _of(records, name) for count, name, _ in published.PERSPECTIVES}
    scores = {count: _values(found, "dev", "accuracy") for count, found in runs.items() if found}
    if len(scores) < 2:
        return
    figure = Figure(figsize=(5.5, 3.2), layout="constrained")
    shares = _trained_on(run for found in runs.values() for run in found).replace("*", "")
    axes = figure.add_subplot(
        xlabel="Perspectives (0 is the plain cosine)", ylabel="Dev accuracy (%)",
        title=f"Quora, trained on {shares}", xticks=list(runs),
    )  # fmt: skip
    axes.plot(list(scores), list(map(fmean, scores.values())))
    for count, values in scores.items():
        axes.plot([count] * len(values), values, "k.")
    with matplotlib.rc_context({"svg.hashsalt": "same file each time", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def _main_table(records: Sequence[Record]) -> str:
    """The main configs, then any that no other table has."""
    others = sorted({record["config"] for record in records} - published.IN_A_TABLE)
    rows = [
        [
            f"`{name}`",
            _trained_on(runs),
            len(runs),
            _quality(runs, "test"),
            published.BIMPM.get(name, ""),
            f"{runs[0]['parameters'] / 1e6:.1f} M",
            _typical(runs, "training_minutes"),
            _typical(runs, "pairs_per_second"),
        ]
        for name in published.MAIN + others
        if (runs := _of(records, name))
    ]
    header = ["Config", "Trained on", "Seeds", "Accuracy, or MAP / MRR", "Published"]
    header += ["Trained weights", "Training, CPU min", "Pairs/s"]
    if not any("pairs_per_second" in record for record in records):
        header, rows = header[:-1], [row[:-1] for row in rows]
    return _markdown(header, rows)


def _comparison(
    records: Sequence[Record], rows: published.Rows, base: str, part: str = "test",
    subject: str = "Model",
) -> str:  # fmt: skip
    if not any(_of(records, name) for _, name, _ in rows if name != base):
        return ""
    scores = {name: _values(_of(records, name), part, "accuracy") for _, name, _ in rows}
    spread, cells = _pooled_deviation(scores.values()), []
    for title, name, figure in rows:
        if runs := _of(records, name):
            gap = "" if name == base else _gap(scores[name], scores[base], spread)
            cells.append([title, _trained_on(runs), len(runs), _quality(runs, part), gap, figure])
        else:
            cells.append([title, "", 0, "not run", "", figure])
    return _markdown(
        [subject, "Trained on", "Seeds", "Accuracy", "Against BiMPM", "Published"], cells
    )


def _pooled_deviation(rows: Iterable[list[float]]) -> Optional[float]:
    """Between seeds, over a whole table: one row has too few to tell."""
    repeated = [values for values in rows if len(values) > 1]
    freedom = [len(values) - 1 for values in repeated]
    return fmean(map(variance, repeated), freedom) ** 0.5 if sum(freedom) > 1 else None


def _gap(values: list[float], reference: list[float], spread: Optional[float]) -> str:
    """Noise is two standard errors of the difference."""
    if not reference:
        return ""
    gap = fmean(values) - fmean(reference)
    shown = f"{gap:+z.1f}"
    if spread is None:
        return f"{shown}, noise unknown"
    error = spread * (1 / len(values) + 1 / len(reference)) ** 0.5
    return shown + ", within noise" * (abs(gap) < 2 * error)


def _of(records: Sequence[Record], name: str) -> list[Record]:
    return [record for record in records if record["config"] == name]


def _values(runs: Sequence[Record], part: str, measure: str) -> list[float]:
    return [run[part][measure] * (100 if measure == "accuracy" else 1) for run in runs]


def _quality(runs: Sequence[Record], part: str) -> str:
    def summary(measure: str) -> str:
        values = _values(runs, part, measure)
        figures = [fmean(values), *([stdev(values)] if len(values) > 1 else [])]
        if measure == "accuracy":
            return " ± ".join(f"{x:.1f}" for x in figures)
        return " ± ".join(f"{x:.3f}".removeprefix("0") for x in figures)

    return " / ".join(map(summary, runs[0][part]))


def _trained_on(runs: Iterable[Record]) -> str:
    shares = sorted({run["training_pairs"] / _WHOLE[run["benchmark"]] for run in runs})
    return ", ".join("all" if x == 1 else f"**{round(100 * x, 1):g}% of train**" for x in shares)


def _typical(runs: Sequence[Record], name: str) -> str:
    values = [run[name] for run in runs if run.get(name) is not None]
    return f"{median(values):,.0f}" if values else ""


def _markdown(header: list[str], rows: list[list]) -> str:
    lines = [header, ["---"] * len(header), *rows] if rows else []
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
