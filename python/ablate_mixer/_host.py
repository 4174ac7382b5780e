"""Answers the engine, which has embedded this interpreter; see worker/engine/python/interpreter.h.

Both sides share one LibTorch, so requests come through its dispatcher, and tensors as they are.
"""

import itertools
import json
import sys
from typing import Any

import torch

from . import _costs, _environment, _errors, _packages, _program, _survey, _tuned
from ._layer import Layer
from ._site import Site
from ._sources import Gathering, Sources

_layers: dict[int, Layer] = {}
_ids = itertools.count()
_library = torch.library.Library("ablate_python", "DEF")
_gatherings: list[Gathering] = []  # One while a variant is checked.


def _site(modules: dict[str, str], **arguments: Any) -> Site:
    return Site(sources=_gatherings[0] if _gatherings else Sources(modules), **arguments)


def _answer(
    tensors: list[torch.Tensor], action: str, layer: int = -1, **arguments: Any
) -> tuple[dict[str, Any], list[torch.Tensor]]:
    match action:
        case "create":
            created = Layer(_site(**arguments["site"]), arguments["index"])
            description, stored = created.describe()
            layer = next(_ids)
            _layers[layer] = created
            return description | {"layer": layer}, stored
        case "initialize":
            _layers[layer].initialize(**arguments)
        case "forward":
            return {}, [_layers[layer].forward(tensors[0], **arguments)]
        case "decode":
            return _layers[layer].decode(tensors[0], tensors[1:], **arguments)
        case "attention_map":
            return {}, [_layers[layer].attention_map(tensors[0], **arguments)]
        case "audit":
            return _layers[layer].audit(), []
        case "drop":
            del _layers[layer]
        case "survey":
            return _survey.survey(_site(**arguments["site"]), arguments["indices"], tensors[0]), []
        case "compare":
            site = _site(**arguments["site"])
            return {"corrected": _survey.is_corrected(site, arguments["index"])}, []
        case "flops":
            site = _site(**arguments["site"])
            return {"flops": _costs.flops(site, arguments["index"], tensors[0])}, []
        case "cache":
            site = _site(**arguments["site"])
            return _costs.cache_sizes(site, arguments["index"], tensors[0]), []
        case "gather":
            _gatherings[:] = [Gathering(arguments["folder"] or None)]
        case "end_gathering":
            gathering = _gatherings.pop()
            gathering.finish()
            return {"modules": gathering.modules, "watched": gathering.watched}, []
        case "packages":
            return {"packages": _packages.imported_versions()}, []
        case _:
            raise ValueError(f"{action}: this library and the engine are of different releases")
    return {}, []


def _call(request: str, tensors: list[torch.Tensor]) -> tuple[str, list[torch.Tensor]]:
    try:
        answer, results = _answer(tensors, **json.loads(request))
    except BaseException as error:  # sys.exit() too.
        answer = {"error": _errors.describe(error), "memory": _errors.is_out_of_memory(error)}
        results = []
    return json.dumps(answer), results


def start() -> None:
    # The interpreter is never shut down, so nothing may wait in a buffer.
    sys.stdout = sys.stderr = open(  # noqa: SIM115
        2, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False
    )
    _errors.keep_backward_tracebacks()
    _tuned.route_attention()
    _program.watch_imports_and_reads()
    _environment.watch_environment()
    _library.define("call(str request, Tensor[] tensors) -> (str, Tensor[])")
    _library.impl("call", _call, "CompositeImplicitAutograd")
