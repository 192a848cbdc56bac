"""
Gives `allennlp predict` our readers' formats, batching and care for files.

The command has no hook for this: it reads JSON alone, one pair at a time by default. So when it
opens one of our archives, it is lent a subclass of its manager for that one run.
"""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext
from typing import Any, Optional

from allennlp.commands import predict
from allennlp.data import Instance
from allennlp.predictors import Predictor
from more_itertools import side_effect

from bimpm_allennlp.commands.answer_rows import rows_of
from bimpm_allennlp.commands.table import Table, separator_of
from bimpm_allennlp.data.pairs import to_instance
from bimpm_allennlp.data.readers.pair_reader import PairReader
from bimpm_allennlp.files import STANDARD_INPUT
from bimpm_allennlp.outputs import refuse_inputs_as_outputs, writing
from bimpm_allennlp.predictors.pair_predictor import PairPredictor
from bimpm_allennlp.running import variables_of
from bimpm_runtime.errors import InputError
from bimpm_runtime.requests import Request
from bimpm_runtime.scorer import Answer

_STOCK_MANAGER = predict._PredictManager


class PairManager(predict._PredictManager):
    def __init__(
        self, predictor: Predictor, input_file: str, output_file: Optional[str], *rest: Any
    ) -> None:
        super().__init__(predictor, input_file, None, *rest)  # It would empty the output at once.
        self._output_path = output_file
        self._output_file: Any

    def run(self) -> None:
        output: Any = writing(self._output_path) if self._output_path else nullcontext()
        try:
            with output as self._output_file:
                self._answer_every_row()
        except InputError as error:
            sys.exit(str(error))

    def _answer_every_row(self) -> None:
        predictor = self._predictor
        if not isinstance(predictor, PairPredictor):
            return super().run()
        if self._dataset_reader not in (None, predictor.reader):
            return super().run()  # Only that other reader knows the file's format.
        path = self._input_file
        # Whoever writes to standard input may be waiting for the answer.
        read_ahead = self._batch_size if path == STANDARD_INPUT else None
        separator = separator_of(self._output_path)
        requests = predictor.reader.read_requests(path, keeps_cells=separator is not None)
        answers = predictor.answer_rows(requests, path, read_ahead)
        if separator is None:
            return self._print_each(answers)
        file, self._output_file = self._output_file, None
        with closing(Table(file, separator)) as table:
            self._print_each(side_effect(lambda row: table.add(rows_of(*row)), answers))

    def _print_each(self, answers: Iterable[tuple[Request, Answer]]) -> None:
        for index, (request, answer) in enumerate(answers):
            shown = json.dumps(request[:2]) if self._print_to_console else ""
            self._maybe_print_to_console_and_file(index, self._predictor.dump_line(answer), shown)
            if self._input_file == STANDARD_INPUT:
                sys.stdout.flush()

    def _get_instance_data(self) -> Iterator[Instance]:
        """Another model on our reader also gets every row, with no evaluation filter."""
        reader = self._dataset_reader
        if not isinstance(reader, PairReader):
            return super()._get_instance_data()
        pairs = (pair._replace(label=None) for pair in reader.read_pairs(self._input_file))
        return (to_instance(reader.splitter(pair, self._input_file)) for pair in pairs)


def extend_if_running() -> None:
    if (command := variables_of(predict._predict)) is None:
        return
    args: Namespace = command["args"]

    def make_manager(*arguments: Any) -> predict._PredictManager:
        predict._PredictManager = _STOCK_MANAGER  # type: ignore[misc]
        # If that command failed before it got here, this is another one.
        if (variables_of(predict._predict) or {}).get("args") is not args:
            return _STOCK_MANAGER(*arguments)
        inputs = [args.input_file, args.archive_file, args.weights_file]
        try:
            refuse_inputs_as_outputs(inputs, [args.output_file])
            separator_of(args.output_file)
        except InputError as error:
            sys.exit(str(error))
        return PairManager(*arguments)

    predict._PredictManager = make_manager  # type: ignore[assignment, misc]
