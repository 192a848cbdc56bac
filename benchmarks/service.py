"""Requests to `bimpm-allennlp serve`, from clients that share its cores."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection

import numpy as np
from more_itertools import distribute

import bimpm_runtime
from benchmarks.bench import Bench
from benchmarks.collection import SIZE
from benchmarks.measure import Row

_DOCUMENTS = 20


def service(bench: Bench) -> Iterator[Row]:
    """Every reply is checked against the same model in this process."""
    model, folder = bimpm_runtime.load(bench.exported("fast")), bench.folder / "served.index"
    texts, queries = bench.split_questions(SIZE)
    (index := model.index(texts)).save(folder)

    def predict(n: int) -> tuple[dict, object]:
        pair = {"premise": queries[n], "hypothesis": texts[n]}
        return pair, model.predict(**pair)

    def search(n: int) -> tuple[dict, object]:
        hits = [{**x, "text": index.text(x["index"])} for x in index.search(queries[n])]
        return {"query": queries[n]}, hits

    def rerank(n: int) -> tuple[dict, object]:
        ranking = model.rank(queries[n], documents := texts[n : n + _DOCUMENTS])
        results = [{"index": x["index"], "relevance_score": x["score"]} for x in ranking]
        return {"query": queries[n], "documents": documents}, results

    with _serving(model.name, "--index", folder) as port:
        for route, case in ("/predict", predict), ("/search", search), ("/v2/rerank", rerank):
            for turn, clients in enumerate((1, 32)):
                cases = [case(n) for n in range(turn * bench.size, (turn + 1) * bench.size)]
                start = time.perf_counter()
                with ThreadPoolExecutor(clients) as pool:
                    parts = pool.map(partial(_ask, port, route), distribute(clients, cases))
                    waits = np.concatenate(list(parts))
                rate, slow = len(waits) / (time.perf_counter() - start), np.percentile(waits, 99)
                figures = f"{rate:,.0f}/s; 99% within {1000 * slow:.1f} ms"
                yield Row(f"`{route}`, `fast`, {clients} at a time", figures, "", "")


def _ask(port: int, route: str, cases: Iterator[tuple[dict, object]]) -> list[float]:
    waits = []
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        for body, expected in cases:
            start = time.perf_counter()
            connection.request(
                "POST", route, json.dumps(body), {"Content-Type": "application/json"}
            )
            reply = json.load(connection.getresponse())
            waits.append(time.perf_counter() - start)
            if reply.get("results", reply) != expected:
                raise RuntimeError(f"{route} answered {body} with {reply}")
    return waits


@contextmanager
def _serving(*arguments: object) -> Iterator[int]:
    command = [sys.executable, "-m", "bimpm_command", "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:(\d+)", line) for line in server.stderr)
            yield int(next(filter(None, found))[1])
        finally:
            server.kill()
