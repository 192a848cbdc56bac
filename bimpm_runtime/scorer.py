import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Optional

import numpy as np
from more_itertools import chunked
from tqdm import tqdm

from bimpm_runtime.collection.index import Index
from bimpm_runtime.columns import Columns
from bimpm_runtime.decision import Decision
from bimpm_runtime.network import Network
from bimpm_runtime.pairs import Pair, Words, split_pair, split_text
from bimpm_runtime.requests import Query, Request, rows_of_frame, to_request
from bimpm_runtime.workers import in_order, until_failure

Answer = dict[str, Any]
Answered = tuple[Request, Answer]
_SECONDS_BEFORE_PROGRESS_BAR = 3


class PairScorer:
    """The verbs: plain strings in, plain results out. A subclass gives the first three methods."""

    columns = Columns()  # The keys of a dict are found as a file's columns are.
    progress_bar: Any = tqdm
    name = "that was built in memory"  # for a message

    @property
    def decision(self) -> Decision:
        raise NotImplementedError

    @property
    def network(self) -> Network:
        raise NotImplementedError

    def split(self, text: str) -> Words:
        raise NotImplementedError

    def check_length(self, pair: Pair[Words], path: Optional[str]) -> None:
        """For a model that limits the two texts together."""

    def predict(self, premise: str, hypothesis: str) -> Answer:
        """`{"label": ..., "probabilities": {label: p}}`, or `{"score": ...}`."""
        return self.answer(to_request((premise, hypothesis), self.columns))

    def predict_many(self, pairs: Iterable[Any]) -> list[Answer]:
        """For `(premise, hypothesis)` tuples, dicts or a `DataFrame`. An `id` is passed through."""
        if hasattr(pairs, "itertuples"):
            pairs = rows_of_frame(pairs, self.columns)
        requests = (
            to_request(pair, self.columns, "the input", line)
            for line, pair in enumerate(pairs, start=1)
        )
        return [answer for _, answer in self.answer_each(requests, "the input")]

    def rank(
        self, query: str, candidates: Iterable[str], top_k: Optional[int] = None
    ) -> list[Answer]:
        """`[{"index": ..., "score": ...}, ...]`, best first."""
        request = {"query": query, "candidates": candidates, "top_k": top_k}
        return self.answer(to_request(request, self.columns))["ranking"]

    def index(self, texts: Iterable[str] = (), ids: Optional[Iterable[Any]] = None) -> Index:
        """To search these texts, or find the duplicates among them."""
        (index := Index(self)).add(texts, ids)
        return index

    def open_index(self, folder: str | os.PathLike) -> Index:
        """One that this model, or its archive or export, has saved."""
        return Index(self, folder)

    def with_progress(self, items: Iterable, unit: str, doing: Optional[str] = None) -> Iterable:
        return self.progress_bar(items, doing, unit=f" {unit}", delay=_SECONDS_BEFORE_PROGRESS_BAR)

    def answer(self, request: Request, path: Optional[str] = None) -> Answer:
        if isinstance(request, Query):
            return self._ranked(self.network, request, path)
        return self.answer_split(self.network, [self.split_pair(request, path)])[0]

    def answer_each(
        self, requests: Iterable[Request], path: Optional[str], read_ahead: Optional[int] = None
    ) -> Iterator[Answered]:
        """
        Each request with its answer, in order. A bad one fails only after those above it.
        With `read_ahead`, that many are answered before any more are read.
        """
        network = self.network
        shown = self.with_progress(requests, "rows")
        groups = [shown] if read_ahead is None else _jobs(shown, read_ahead)
        for group in groups:
            jobs, work = (
                _jobs(group, network.rows_in_a_job),
                partial(self._answer_job, network, path),
            )
            for answered, failure in in_order(work, jobs, network.threads):
                yield from answered
                if failure:
                    raise failure[0]

    def answer_rows(
        self, requests: Iterable[Request], path: str, read_ahead: Optional[int] = None
    ) -> Iterator[Answered]:
        """For a file. An answer gives its `line` there, unless its own place already does."""
        for place, (request, answer) in enumerate(self.answer_each(requests, path, read_ahead), 1):
            yield (
                request,
                answer if request.line in (place, None) else {"line": request.line, **answer},
            )

    def split_pair(self, pair: Pair[str], path: Optional[str] = None) -> Pair[Words]:
        return split_pair(pair, self, path)

    def answer_split(
        self, network: Network, pairs: Sequence[Pair[Words]], alone: bool = False
    ) -> list[Answer]:
        return list(map(_with_id, pairs, self.decision.answers(network.logits(pairs, alone=alone))))

    def _answer_job(
        self, network: Network, path: Optional[str], job: list[Any]
    ) -> tuple[Iterable[Answered], list[Exception]]:
        """The answers as far as any failure, and that failure."""
        if isinstance(job[0], Query):
            return [(job[0], self._ranked(network, job[0], path))], []
        failure: list[Exception] = []
        pairs = list(until_failure((split_pair(pair, self, path) for pair in job), failure))
        return zip(job, self.answer_split(network, pairs, alone=True), strict=False), failure

    def _ranked(self, network: Network, request: Query, path: Optional[str]) -> Answer:
        positive, line = self.decision.require_positive(), request.line
        query = split_text(request.query, self.split, "the query", path, line)
        encoded = network.encode([query])

        def paired(index: int) -> Pair[Words]:
            name, text = f"the text candidates[{index}]", request.candidates[index]
            pair = Pair(query, split_text(text, self.split, name, path, line), line=line)
            self.check_length(pair, path)
            return pair

        def logits_of(indices: list[int]) -> np.ndarray:
            return network.logits(list(map(paired, indices)), encoded, alone=len(jobs) > 1)

        jobs = list(chunked(range(len(request.candidates)), network.rows_in_a_job)) or [[]]
        logits = np.concatenate(list(in_order(logits_of, jobs, network.threads)))
        order = np.argsort(-self.decision.log_odds(logits, positive), kind="stable")
        order = order[: request.top_k]
        hits = zip(order.tolist(), self.decision.scores(logits[order]).tolist(), strict=True)
        return _with_id(request, {"ranking": [{"index": n, "score": score} for n, score in hits]})


def _with_id(request: Pair | Query, answer: Answer) -> Answer:
    return answer if request.id is None else {"id": request.id, **answer}


def _jobs(requests: Iterable[Request], size: int) -> Iterator[list[Request]]:
    """Runs of pairs, and each query by itself. If reading fails, the pairs so far come first."""
    job: list[Request] = []
    failure: list[Exception] = []
    for request in until_failure(requests, failure):
        if isinstance(request, Query):
            yield from filter(None, [job, [request]])
            job = []
            continue
        job.append(request)
        if len(job) >= size:
            yield job
            job = []
    if job:
        yield job
    if failure:
        raise failure[0]
