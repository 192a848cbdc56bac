import os
import zipfile
from typing import Optional

import torch
import torch.distributed as dist
from allennlp.common.util import is_distributed
from allennlp.training import Checkpointer
from allennlp.training.trainer import TrainerCheckpoint


@Checkpointer.register("bimpm_recoverable")
class RecoverableCheckpointer(Checkpointer):
    """
    Lets `--recover` work after training was killed while it wrote a checkpoint, or between a
    checkpoint and `best.th`. AllenNLP's own stops at the torn file, or keeps stale best weights.

    Registered as a `Checkpointer` named "bimpm_recoverable".
    """

    def load_checkpoint(self) -> Optional[TrainerCheckpoint]:
        for point in self._find_all_checkpoints():
            # The training state is written last, and a zip file is valid only once it is whole.
            if self._is_primary and not zipfile.is_zipfile(self._training_state_path(*point)):
                self._remove_checkpoint(*point)
        if is_distributed():
            dist.barrier()
        checkpoint = super().load_checkpoint()
        if checkpoint is not None:
            self._restore_best_weights(checkpoint)
        return checkpoint

    def _restore_best_weights(self, checkpoint: TrainerCheckpoint) -> None:
        model_state, state = checkpoint
        tracker = state["metric_tracker"]
        if self.state_is_sharded or not state["epochs_completed"]:
            return
        best = state["best_model_filename"] = os.path.join(self._serialization_dir, "best.th")
        if (
            self._is_primary
            and tracker["is_best_so_far"]
            and not state["batches_in_epoch_completed"]
        ):
            averages = state.get("moving_average", {}).get("shadows", {})
            torch.save({**model_state, **averages}, f"{best}.partial")
            os.replace(f"{best}.partial", best)
