"""Answers beside the rows that they are for."""

from collections.abc import Iterator
from typing import Any

from bimpm_allennlp.commands.table import Row
from bimpm_runtime.columns import TEXTS
from bimpm_runtime.requests import Query, Request
from bimpm_runtime.scorer import Answer


def rows_of(request: Request, answer: Answer) -> Iterator[Row]:
    given = _given(request)
    return ((given, added) for added in _added(request, answer))


def _given(request: Request) -> dict[str, Any]:
    if request.cells is not None:
        return {name: cell for name, cell in request.cells.items() if name != "candidates"}
    fields = request._asdict()  # This format has no columns of its own.
    return {x: fields[x] for x in ("id", *TEXTS, "label", "group") if fields.get(x) is not None}


def _added(request: Request, answer: Answer) -> Iterator[dict[str, Any]]:
    """One row for a pair, and one for each candidate of a query."""
    if isinstance(request, Query):
        for rank, hit in enumerate(answer["ranking"], start=1):
            text = request.candidates[hit["index"]]
            yield {"candidate": text, "predicted_rank": rank, "predicted_score": hit["score"]}
        if not answer["ranking"]:
            yield {}
    elif "score" in answer:
        yield {"predicted_score": answer["score"]}
    else:
        chances = {f"probability_{label}": p for label, p in answer["probabilities"].items()}
        yield {"predicted_label": answer["label"], **chances}
