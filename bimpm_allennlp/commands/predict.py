"""
Gives `allennlp predict` our readers' formats, batching and errors.

The command has no hook for this: it reads JSON alone, one pair at a time by default. Its manager
is therefore replaced by a subclass, which leaves other people's predictors as they were.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, Optional

from allennlp.commands import predict
from allennlp.common.checks import ConfigurationError
from allennlp.data import Instance
from allennlp.predictors import Predictor

from bimpm_allennlp.data.lines import STANDARD_INPUT
from bimpm_allennlp.data.readers.pair_reader import PairReader
from bimpm_allennlp.files import locate
from bimpm_allennlp.predictors.pair_predictor import PAIRS_SORTED_TOGETHER, PairPredictor
from bimpm_allennlp.predictors.requests import read_requests


class _PairManager(predict._PredictManager):
    def __init__(
        self,
        predictor: Predictor,
        input_file: str,
        output_file: Optional[str],
        *rest: Any,
        **named: Any,
    ) -> None:
        # AllenNLP empties the output file before it looks at the input.
        try:
            source = None if input_file == STANDARD_INPUT else locate(input_file)
        except ConfigurationError as error:
            sys.exit(str(error))
        if (
            source
            and output_file
            and os.path.exists(output_file)
            and os.path.samefile(source, output_file)
        ):
            sys.exit(f"{output_file}: the output would overwrite the input")
        super().__init__(predictor, input_file, output_file, *rest, **named)

    def run(self) -> None:
        predictor = self._predictor
        if not isinstance(predictor, PairPredictor):
            return super().run()
        if self._dataset_reader not in (None, predictor.reader):
            return super().run()  # Only that other reader knows the file's format.
        path = self._input_file
        requests = read_requests(predictor.reader, path)
        # Whoever writes to standard input may be waiting for the answer.
        interactive = path == STANDARD_INPUT
        read_ahead = self._batch_size if interactive else PAIRS_SORTED_TOGETHER
        answers = predictor.answer(requests, path, read_ahead)
        with self._output_file or nullcontext():
            try:
                for index, (request, result) in enumerate(answers):
                    shown = json.dumps(request[:2]) if self._print_to_console else ""
                    self._maybe_print_to_console_and_file(index, predictor.dump_line(result), shown)
                    if interactive:
                        sys.stdout.flush()
            except ConfigurationError as error:
                sys.exit(str(error))

    def _get_instance_data(self) -> Iterator[Instance]:
        """Another model on our reader also gets every row, with no evaluation filter."""
        reader = self._dataset_reader
        if not isinstance(reader, PairReader):
            return super()._get_instance_data()
        pairs = (pair._replace(label=None) for pair in reader.read_pairs(self._input_file))
        return (reader.to_instance(reader.to_example(pair, self._input_file)) for pair in pairs)


def install() -> None:
    predict._PredictManager = _PairManager  # type: ignore[misc]
