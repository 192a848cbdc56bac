"""The records of `own_data` as Markdown."""

from collections.abc import Callable, Sequence
from statistics import fmean, stdev

from reproduction.own_data import DATA_SETS, SEARCHED
from reproduction.runs import Record

_TITLES = {
    "cosine": "Cosine",
    "cross_encoder": "Tuned cross-encoder",
    "custom": "`custom`",
    "fast": "`fast`",
    "no_matcher": "`custom` without the matcher",
}
_RECIPES = ("custom", "fast")


def tables(records: Sequence[Record]) -> list[str]:
    """The test figures, and then what else was measured."""

    def figures(system: str, name: str, key: str) -> list[float]:
        return [x[key] for x in records if x["config"] == f"{system}/{name}" and key in x]

    scores = [["Set", "Measure", *_TITLES.values()]]
    others = [
        [
            "Set",
            "Training, CPU seconds: cross-encoder, `custom`, `fast`",
            "Worst calibration error: `custom`, `fast`",
            "Duplicates kept after a typo: `custom`, `fast`",
        ]
    ]
    for name, data_set in DATA_SETS.items():
        cells = (_mean_and_spread(figures(system, name, "test")) for system in _TITLES)
        scores.append([name, f"`{data_set.measure}`", *cells])
        seconds = [figures(x, name, "training_seconds") for x in ("cross_encoder", *_RECIPES)]
        errors, kept = (
            [figures(system, name, key) for system in _RECIPES]
            for key in ("calibration_error", "kept_after_a_typo")
        )
        summaries = (
            _each(seconds, fmean, ".0f"),
            _each(errors, max, ".3f"),
            _each(kept, fmean, ".0%"),
        )
        others.append([name, *summaries])
    return list(map(_as_markdown, [scores, others, _in_8_bits(records), _collections(figures)]))


def _collections(figures: Callable[[str, str, str], list[float]]) -> list[list[str]]:
    columns = {
        "`custom`'s cosine": ("custom", "first_stage_"),
        "Reranked by the tuned cross-encoder": ("cross_encoder", ""),
        "`custom`": ("custom", ""),
        "`fast`'s cosine": ("fast", "first_stage_"),
        "`fast`": ("fast", ""),
    }
    rows = [["Set", "Measure", *columns]]
    for key, title in ("top_1", "Best hit is right"), ("duplicate_f1", "Duplicate F1"):
        for name in SEARCHED:
            cells = (figures(system, name, stage + key) for system, stage in columns.values())
            rows.append([name, title, *map(_mean_and_spread, cells)])
    return rows


def _in_8_bits(records: Sequence[Record]) -> list[list[str]]:
    rows = [["Set", "float32", "8 bits", "Labels changed"]]
    for x in (record for record in records if "test_in_8_bits" in record):
        figures = (f"{x[key]:.4f}".replace("0.", ".") for key in ("test", "test_in_8_bits"))
        changed = f"{x['changed_in_8_bits']:.1%}" if "changed_in_8_bits" in x else ""
        rows.append([x["config"].partition("/")[2], *figures, changed])
    return rows


def _mean_and_spread(figures: list[float]) -> str:
    if not figures:
        return "not run"
    spread = f" ± {stdev(figures):.3f}" if len(figures) > 1 else ""
    return f"{fmean(figures):.3f}{spread}".replace("0.", ".")


def _each(by_system: list[list[float]], summary: Callable, form: str) -> str:
    if not any(by_system):
        return ""
    return ", ".join(format(summary(x), form) if x else "not run" for x in by_system)


def _as_markdown(rows: list[list[str]]) -> str:
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
