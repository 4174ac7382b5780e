"""Errors as the author of a mixer should read them."""

import traceback
from pathlib import Path
from typing import Any

import torch

# The file's name in tracebacks. A run knows its text and not its path.
SOURCE_NAME = "<mixer>"

_PLUMBING = (
    str(Path(__file__).parent),
    "torch/nn/modules/module.py",
    "torch/autograd/function.py",
    "<frozen importlib",
)


class Refusal(Exception):
    """The mixer breaks a rule. The message is all there is to say."""


def described(value: object) -> str:
    if isinstance(value, torch.Tensor):
        return f"{list(value.shape)} of {value.dtype} on {value.device}"
    return f"a {type(value).__name__}"


def require_like(x: torch.Tensor, out: object, method: str) -> torch.Tensor:
    if not (
        isinstance(out, torch.Tensor)
        and out.is_floating_point()
        and (out.shape, out.device) == (x.shape, x.device)
    ):
        raise Refusal(f"{method} must return a tensor like x, {described(x)}, not {described(out)}")
    return out


def describe(error: BaseException) -> str:
    if isinstance(error, Refusal):
        return str(error)
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame for frame in report.stack if not any(part in frame.filename for part in _PLUMBING)
    ]
    return "".join(report.format()).rstrip().encode(errors="replace").decode()


def is_out_of_memory(error: BaseException) -> bool:
    # The second is how the engine's allocator reaches Python.
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and str(error) == "std::bad_alloc"
    )


def keep_backward_tracebacks() -> None:
    """Of an error in a torch.autograd.Function's backward, the engine gets the message alone."""
    node: Any = torch.autograd.function.BackwardCFunction
    apply = node.apply

    def apply_with_traceback(*arguments: Any) -> Any:
        try:
            return apply(*arguments)
        except Exception as error:
            raise RuntimeError(describe(error)) from None

    node.apply = apply_with_traceback
