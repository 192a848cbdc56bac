import json
from os import PathLike
from statistics import fmean
from typing import Any, Optional, Union

import torch
from allennlp.commands import evaluate
from allennlp.common import Tqdm
from allennlp.data import DataLoader
from allennlp.evaluation import Evaluator, SimpleEvaluator
from allennlp.models import Model

from bimpm_allennlp.commands.answer_rows import rows_of
from bimpm_allennlp.commands.table import separator_of, write_rows
from bimpm_allennlp.data.loader import PairLoader
from bimpm_allennlp.data.readers.pair_reader import PairReader, file_of
from bimpm_allennlp.models.pair_classifier import PairClassifier
from bimpm_allennlp.outputs import refuse_inputs_as_outputs, writing
from bimpm_allennlp.predictors.networks import Twin
from bimpm_allennlp.predictors.pair_predictor import PairPredictor
from bimpm_allennlp.running import variables_of
from bimpm_runtime.pairs import Pair, Words
from bimpm_runtime.workers import in_order

Output = Union[str, PathLike, None]


@Evaluator.register("bimpm_pairs")
class PairEvaluator(SimpleEvaluator):
    """
    What `allennlp evaluate` uses for our archives. It overwrites no input, prints the figures, and
    writes one prediction for each row, in the file's order.

    Registered as an `Evaluator` named "bimpm_pairs".
    """

    def __call__(
        self,
        model: Model,
        data_loader: DataLoader,
        batch_weight_key: Optional[str] = None,
        metrics_output_file: Output = None,
        predictions_output_file: Output = None,
    ) -> dict[str, Any]:
        _check_outputs(model)
        reader, data_path = (getattr(data_loader, name, None) for name in ("reader", "data_path"))
        stock: Any = super().__call__
        is_ours = isinstance(model, PairClassifier) and isinstance(reader, PairReader) and data_path
        if predictions_output_file is not None and not is_ours:
            # Only AllenNLP knows how to write out another model's batches.
            with writing(predictions_output_file) as file:
                metrics = stock(model, data_loader, batch_weight_key, None, file.name)
        else:
            metrics = None if batch_weight_key else _measure_in_kernels(model, data_loader)
            metrics = metrics or stock(model, data_loader, batch_weight_key)
            if predictions_output_file is not None:
                _write_predictions(model, data_loader, predictions_output_file)
        figures = json.dumps(metrics, indent=2)
        if metrics_output_file is not None:
            with writing(metrics_output_file) as file:
                print(figures, file=file)
        if variables_of(evaluate.evaluate_from_args) is not None:
            print(figures)
        return metrics


def _measure_in_kernels(model: Model, loader: DataLoader) -> Optional[dict[str, Any]]:
    """AllenNLP's own figures, by the predictor's faster way, if the model has one."""
    if not isinstance(model, PairClassifier) or type(loader) is not PairLoader:
        return None
    if (network := Twin(model.eval(), loader.reader).network()) is None:
        return None

    def scored(batch: list[Pair[Words]]) -> tuple[list[Pair[Words]], torch.Tensor]:
        return batch, torch.from_numpy(network.logits(batch, alone=True))

    batches = in_order(scored, loader.batches_of_pairs(), network.threads)
    losses = [
        model.learn_from(logits, **loader.targets_of(batch)).item()
        for batch, logits in Tqdm.tqdm(batches)
    ]
    return {**model.get_metrics(reset=True), "loss": fmean(losses)}


def _check_outputs(model: Model) -> None:
    """Those of every file of the command, before the first is written."""
    if (command := variables_of(evaluate.evaluate_from_archive)) is None:
        return
    files = [
        path.get("file") if isinstance(path, dict) else path
        for path in command["evaluation_data_path_list"]
    ]
    predictions = command.get("predictions_output_file_list", [])
    for name in predictions:
        separator_of(str(name))
    outputs = command.get("output_file_list", []) + predictions
    if isinstance(model, PairClassifier):
        outputs += [path for path in model.scoreboard.ranking.files if path.parent.exists()]
    refuse_inputs_as_outputs([*files, command["archive_file"], command["weights_file"]], outputs)


def _write_predictions(model: Any, loader: Any, output: Any) -> None:
    reader, path = loader.reader, file_of(loader.data_path)
    answered: Any = PairPredictor(model, reader).answer_each(reader.read_pairs(path), path)
    if separator_of(str(output)):
        rows = (
            ({"line": pair.line, **given}, added)
            for pair, result in answered
            for given, added in rows_of(pair, result)
        )
        return write_rows(rows, str(output), ())
    with writing(output) as file:
        for pair, result in answered:
            print(json.dumps({"line": pair.line, **result, "gold_label": pair.label}), file=file)
