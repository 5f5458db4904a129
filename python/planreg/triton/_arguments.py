"""Reads a launch's mode and sizes from its arguments."""

from __future__ import annotations

import enum
import numbers
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import torch

from planreg.triton._keys import Sizes
from planreg.triton._source import is_constexpr, stable_text

Mode = tuple[Any, ...]
Signature = tuple[Any, ...]

_WHOLLY_READ = int, bool, str, type(None)  # Their values are in the mode or the sizes.
_PLAIN = *_WHOLLY_READ, float
_READER = """
def sign(args, kwargs):
    try:
        {positional} = args; {keywords}
    except (KeyError, ValueError):
        return None
    return {signature} if len(kwargs) == {count} and {has_types} else None

def expand(signature):
    return {mode}, {sizes}
"""


def is_descriptor(value: object) -> bool:
    return hasattr(value, "block_shape") and hasattr(value, "base")


class Reader:
    """Reads the launches whose arguments have the names and types of those given.

    Its two functions are generated, since a loop that tested each argument's type would take twice
    as long. `sign` turns the arguments into a flat signature: the mode, the sizes, a grid that is
    no function, and whatever else a pruner could read. It gives None for other names or types.
    `expand` turns a signature into the mode and the sizes but the grid's.
    """

    sign: Callable[[Sequence[Any], Mapping[str, Any]], Signature | None]
    expand: Callable[[Signature], tuple[Mode, Sizes]]

    def __init__(
        self,
        positional: Mapping[str, Any],
        kwargs: Mapping[str, Any],
        defaults: Mapping[str, Any],
        inputs: Sequence[str],
        decisive: Collection[str],
        has_pruner: bool,
    ) -> None:
        given = {**positional, **kwargs}
        places = {name: f"value_{i}" for i, name in enumerate(given)}
        signature = ["reader"]
        mode: list[str] = []
        sizes: list[str] = []

        def keep(expression: str) -> str:
            signature.append(expression)
            return f"signature[{len(signature) - 1}]"

        for name in inputs:
            place = places.get(name, f"defaults.get({name!r})")
            value = given.get(name, defaults.get(name))
            if isinstance(value, torch.Tensor):
                shape = keep(f"{place}.shape")
                mode.append(f"({keep(f'{place}.dtype')}, len({shape}))")
                sizes.append(f"*{shape}")
            elif is_descriptor(value):
                shape = keep(f"tuple({place}.shape)")
                mode.append(f"({keep(f'{place}.base.dtype')}, len({shape}), 'descriptor')")
                sizes.append(f"*{shape}")
            elif type(value) in (int, bool):
                mode.append(type(value).__name__)
                sizes.append(f"+{keep(place)}")
            elif value is None or (type(value) is float and name not in decisive):
                mode.append("None" if value is None else "float")
            else:
                reading = keep(f"read_rare({place}, {name in decisive})")
                mode.append(f"{reading}[0]")
                sizes.append(f"*{reading}[1]")
        if isinstance(given["grid"], Iterable):
            keep(f"tuple({places['grid']})")
        for name, place in places.items() if has_pruner else ():
            if isinstance(given[name], torch.Tensor):
                keep(f"{place}.is_contiguous() or {place}.stride()")
                keep(f"{place}.data_ptr() & 15")
            elif name != "grid" and not (name in inputs and type(given[name]) in _WHOLLY_READ):
                keep(place if type(given[name]) in _PLAIN else f"token({place})")

        source = _READER.format(
            positional=_tuple_text(places[name] for name in positional),
            keywords="; ".join(f"{places[name]} = kwargs[{name!r}]" for name in kwargs),
            count=len(kwargs),
            has_types=" and ".join(f"type({one}) is type_of_{one}" for one in places.values()),
            signature=_tuple_text(signature),
            mode=_tuple_text(mode),
            sizes=_tuple_text(sizes),
        )
        scope: dict[str, Any] = {f"type_of_{places[name]}": type(given[name]) for name in given}
        scope.update(reader=self, defaults=defaults, read_rare=_read_rare, token=_token)
        exec(compile(source, "<planreg reader>", "exec"), scope)
        self.sign, self.expand = scope["sign"], scope["expand"]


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


def _tuple_text(expressions: Iterable[str]) -> str:
    return f"({''.join(f'{one}, ' for one in expressions)})"


def _read_rare(value: Any, is_decisive: bool) -> tuple[Any, Sizes]:
    sizes: list[int] = []
    return _classify(value, is_decisive, sizes), tuple(sizes)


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
