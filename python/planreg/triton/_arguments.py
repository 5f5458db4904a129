"""Reads a launch's mode and sizes from its arguments."""

from __future__ import annotations

import enum
import numbers
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any

import torch

from planreg.triton._keys import Sizes
from planreg.triton._source import is_constexpr, stable_text

Mode = tuple[Any, ...]
Reading = tuple[Mode, Sizes, Hashable]
Reader = Callable[[Sequence[Any]], Reading]

_WHOLLY_READ = int, bool, str, type(None)  # Their values are in the mode or the sizes.
_PLAIN = *_WHOLLY_READ, float


def is_descriptor(value: object) -> bool:
    return hasattr(value, "block_shape") and hasattr(value, "base")


def make_reader(
    given: Mapping[str, Any],
    defaults: Mapping[str, Any],
    inputs: Sequence[str],
    decisive: Collection[str],
    has_pruner: bool,
) -> Reader:
    """A function of the values of launches whose arguments have the names and types of `given`.

    It gives their mode, their sizes but the grid's, and whatever else a pruner could read. Every
    launch calls one, and a loop that tested each argument's type would take twice as long.
    """
    places = {name: f"values[{i}]" for i, name in enumerate(given)}
    steps: list[str] = []
    mode: list[str] = []
    sizes: list[str] = []
    for i, name in enumerate(inputs):
        place = places.get(name, f"defaults.get({name!r})")
        value = given.get(name, defaults.get(name))
        if isinstance(value, torch.Tensor):
            steps.append(f"shape_{i} = {place}.shape")
            mode.append(f"({place}.dtype, len(shape_{i}))")
            sizes.append(f"*shape_{i}")
        elif is_descriptor(value):
            mode.append(f"({place}.base.dtype, len({place}.shape), 'descriptor')")
            sizes.append(f"*{place}.shape")
        elif type(value) in (int, bool):
            mode.append(type(value).__name__)
            sizes.append(f"+{place}")
        elif value is None or (type(value) is float and name not in decisive):
            mode.append("None" if value is None else "float")
        else:
            steps.append(f"sizes_{i} = []")
            mode.append(f"classify({place}, {name in decisive}, sizes_{i})")
            sizes.append(f"*sizes_{i}")
    rest: list[str] = []
    for name, place in places.items() if has_pruner else ():
        if isinstance(given[name], torch.Tensor):
            rest += f"{place}.is_contiguous() or {place}.stride()", f"{place}.data_ptr() % 16"
        elif name != "grid" and not (name in inputs and type(given[name]) in _WHOLLY_READ):
            rest.append(place if type(given[name]) in _PLAIN else f"token({place})")
    tuples = ("".join(f"{one}, " for one in part) for part in (mode, sizes, rest))
    steps.append("return ({}), ({}), ({})".format(*tuples))
    scope: dict[str, Any] = {"defaults": defaults, "classify": _classify, "token": _token}
    exec(compile(f"def read(values): {'; '.join(steps)}", "<planreg reader>", "exec"), scope)
    reader: Reader = scope["read"]
    return reader


def kind_text(kind: Any) -> str:
    """An argument's part of the mode, in words."""
    if isinstance(kind, type):
        return kind.__name__
    if not isinstance(kind, tuple):
        return str(kind)
    if kind[0] is tuple:
        return f"({', '.join(map(kind_text, kind[1:]))})"
    dtype, rank, *descriptor = kind
    return (
        f"{rank}-d {str(dtype).removeprefix('torch.')} {'descriptor' if descriptor else 'tensor'}"
    )


def _classify(value: Any, is_decisive: bool, sizes: list[int]) -> Any:
    """Gives an argument's part of the mode, and appends its sizes."""
    if is_descriptor(value):
        sizes += value.shape
        return value.base.dtype, len(value.shape), "descriptor"
    if isinstance(value, bool):
        sizes.append(int(value))
        return bool
    if isinstance(value, float):
        return repr(value) if is_decisive else float
    if hasattr(value, "data_ptr"):
        shape = getattr(value, "shape", ())
        sizes += shape
        return value.dtype, len(shape)
    if isinstance(value, tuple | list):
        return tuple, *(_classify(member, is_decisive, sizes) for member in value)
    if is_constexpr(value):
        return _classify(value.value, True, sizes)
    if isinstance(value, numbers.Integral) and not isinstance(value, enum.Enum):
        sizes.append(int(value))
        return int
    return stable_text(value)


def _token(value: Any) -> Hashable:
    """What a pruner could read of an argument of a rare type, beyond its mode and sizes."""
    if is_descriptor(value):
        return tuple(value.strides)
    if isinstance(value, torch.Tensor):
        return value.stride(), value.data_ptr() % 16
    if isinstance(value, tuple | list):
        return tuple(map(_token, value))
    return None if hasattr(value, "data_ptr") else stable_text(value)
