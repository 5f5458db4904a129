"""The operators that stand for layers in a graph.

The extension implements planreg::run, and calls planreg::run_by_pytorch where it has no launcher.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable

import torch

from planreg import _core
from planreg.torch._forms import Form, Shape, Tensor, empty_channels_last

Observer = Callable[[Form, Shape], object]

_numbers = itertools.count()
_layers: dict[int, tuple[Form, Observer | None]] = {}


def add_layer(form: Form, observer: Observer | None = None) -> int:
    """Gives the operators' first argument. `observer` learns of each run by PyTorch."""
    number = next(_numbers)
    _layers[number] = form, observer
    return number


def _empty_result(layer: int, tensors: list[Tensor]) -> Tensor:
    return empty_channels_last(tensors[0], _layers[layer][0].result_shape(tensors[0].shape))


def _run_by_pytorch(layer: int, tensors: list[Tensor]) -> Tensor:
    form, observer = _layers[layer]
    if observer:
        observer(form, tuple(tensors[0].shape))
    return _empty_result(layer, tensors).copy_(form.run_by_pytorch(*tensors))


for _name in "planreg::run", "planreg::run_by_pytorch":
    torch.library.define(
        _name, "(int layer, Tensor[] tensors) -> Tensor", tags=torch.Tag.needs_exact_strides
    )
    torch.library.register_fake(_name, _empty_result)
torch.library.impl("planreg::run_by_pytorch", "default", _run_by_pytorch)
_core.implement_torch_operator()

RUN = torch.ops.planreg.run.default
RUN_BY_PYTORCH = torch.ops.planreg.run_by_pytorch.default
