from dataclasses import dataclass, fields
from hashlib import blake2b
from typing import Any, ClassVar, Optional, get_args, get_origin

import numpy as np

Array = np.ndarray


@dataclass(eq=False)
class Part:
    """A subclass's fields are arrays, bytes, other parts, or what JSON can hold."""

    kinds: ClassVar[dict[str, type]] = {}

    def __init_subclass__(cls) -> None:
        Part.kinds[cls.__name__] = cls

    def require(self, holds: Any) -> None:
        if not holds:
            raise ValueError(f"the sizes in a {type(self).__name__} do not agree")

    def shape_of(self, array: Array, *sizes: Optional[int]) -> tuple[int, ...]:
        """`None` stands for any size above 0."""
        self.require(array.dtype == np.float32 and array.ndim == len(sizes) and array.size)
        self.require(all(x in (None, y) for x, y in zip(sizes, array.shape, strict=True)))
        return array.shape


def name_of(array: Array) -> str:
    """From its content, so that it is a checksum too."""
    return f"{blake2b(np.ascontiguousarray(array).data, digest_size=12).hexdigest()}_{array.shape}"


def taken_apart(value: Any, arrays: dict[str, Array]) -> Any:
    """As JSON. Its arrays go into `arrays`, where equal ones are kept once."""
    if isinstance(value, Part):
        content = {x.name: taken_apart(getattr(value, x.name), arrays) for x in fields(value)}
        return {"part": type(value).__name__, "fields": content}
    if isinstance(value, list | tuple):
        return [taken_apart(item, arrays) for item in value]
    if isinstance(value, np.ndarray | bytes):
        is_bytes = isinstance(value, bytes)
        array = np.frombuffer(value, np.uint8) if is_bytes else np.ascontiguousarray(value)
        arrays[name := name_of(array)] = array
        return {"bytes" if is_bytes else "array": name}
    return value


def put_together(described: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(described, list):
        return [put_together(item, arrays) for item in described]
    if not isinstance(described, dict):
        return described
    if "array" in described:
        return np.ascontiguousarray(arrays[described["array"]])
    if "bytes" in described:
        return arrays[described["bytes"]].tobytes()
    content = {name: put_together(x, arrays) for name, x in described["fields"].items()}
    kind = Part.kinds[described["part"]]
    if not all(_is_a(content[field.name], field.type) for field in fields(kind)):
        raise ValueError(f"a {kind.__name__} holds something of the wrong kind")
    return kind(**content)


def _is_a(value: Any, kind: Any) -> bool:
    if get_origin(kind) is list:
        (of_item,) = get_args(kind)
        return isinstance(value, list) and all(_is_a(item, of_item) for item in value)
    return isinstance(value, kind)
