import torch.distributed as dist
from allennlp.common.util import is_distributed


def from_every_process[Value](value: Value) -> list[Value]:
    """Every process must call this at the same point, so metrics do it only on reset."""
    if not is_distributed():
        return [value]
    values = [value] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values
