from typing import Optional

from allennlp.common.checks import ConfigurationError


class InputError(ConfigurationError):
    """A fault in a user's file or text, with the place where it is."""

    def __init__(self, problem: str, path: Optional[str] = None, line: Optional[int] = None):
        place = path if line is None else f"{path}, line {line}"
        super().__init__(problem if path is None else f"{place}: {problem}")


def too_many_pieces(
    count: int, limit: int, path: Optional[str] = None, line: Optional[int] = None
) -> InputError:
    problem = f"a pair has {count} word pieces, and the transformer reads {limit}"
    advice = "Shorten it, or set the tokenizer's max_tokens and truncate"
    return InputError(f"{problem}. {advice}", path, line)
