"""The marks with which code in this field keeps a parameter from weight decay."""

import re
from collections.abc import Iterator
from typing import Any

from torch import nn

from ._errors import Refusal

_EXEMPTING = re.compile(r"_*(no|skip|exclude_from)_(weight_decay|decay|wd)")
_DECAY_SETTING = re.compile(r"_*(weight_decay|wd)")
_FACTOR = re.compile(r"_*(weight_decay|wd|lr)_(mul|mult|multiplier|scale|factor)")
_FOR_AN_OPTIMIZER = re.compile(r"(.*_)?(decay|wd|lr|learning_rate|optim)(_.*)?")


def _marks(parameter: nn.Parameter) -> Iterator[tuple[str, str, Any]]:
    """Each as its author wrote it, its key and its value."""
    for key, value in vars(parameter).items():
        if key == "_optim" and isinstance(value, dict):
            yield from ((f"_optim[{each!r}]", str(each), value[each]) for each in value)
        elif _FOR_AN_OPTIMIZER.fullmatch(key):
            yield key, key, value


def _exempts(key: str, value: Any) -> bool | None:
    """None for a mark that the engine's optimizer cannot follow."""
    if value is None:
        return False
    if not isinstance(value, int | float):
        return None
    if _EXEMPTING.fullmatch(key):
        return bool(value)
    is_factor = _FACTOR.fullmatch(key) is not None
    if value == 0 and (_DECAY_SETTING.fullmatch(key) or (is_factor and "lr" not in key)):
        return True
    return False if value == 1 and is_factor else None


def _named_by_modules(module: nn.Module) -> Iterator[nn.Parameter]:
    """By `no_weight_decay` and `no_weight_decay_keywords`, as methods or as attributes."""
    for part in module.modules():
        for key in ("no_weight_decay", "_no_weight_decay", "no_weight_decay_keywords"):
            mark = getattr(part, key, None)
            mark = mark() if callable(mark) else mark
            if not mark:
                continue
            words = [mark] if isinstance(mark, str) else [] if mark is True else list(mark)
            for name, parameter in part.named_parameters(remove_duplicate=False):
                if mark is True or any(
                    word is parameter
                    or (isinstance(word, str) and f".{name}.".startswith(f".{word}."))
                    or (isinstance(word, str) and key.endswith("keywords") and word in name)
                    for word in words
                ):
                    yield parameter


def exempt_parameters(module: nn.Module) -> set[int]:
    """Their ids."""
    return {id(parameter) for parameter in _named_by_modules(module)} | {
        id(parameter)
        for parameter in module.parameters()
        if any(_exempts(key, value) for _, key, value in _marks(parameter))
    }


def refuse_other_marks(module: nn.Module) -> None:
    for name, parameter in module.named_parameters():
        for written, key, value in _marks(parameter):
            if parameter.requires_grad and _exempts(key, value) is None:
                raise Refusal(
                    f"{name} has {written} = {value!r}, but all parameters train with the sweep's "
                    "settings, except that one can be kept from weight decay; remove the mark, or "
                    "set _no_weight_decay = True"
                )
