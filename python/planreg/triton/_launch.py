"""An autotuned kernel, and one launch of it, as sizes and a mode."""

from __future__ import annotations

import copy
import enum
import inspect
import numbers
import re
from collections.abc import Hashable, Mapping
from typing import Any

import torch
import triton
from triton.runtime.autotuner import Heuristics

from planreg._lookup import Value, plain_values
from planreg._table import configuration_name
from planreg.triton import _keys
from planreg.triton._arguments import Mode, Reader, is_descriptor, kind_text
from planreg.triton._history import Subject
from planreg.triton._source import digest, kernel_digest, stable_text

Config = Any  # triton.Config

_LARGEST_SIZE = 2**63 - 1
_MAX_DIVISORS = 8


def parameters_of(config: Config) -> dict[str, Value]:
    given = config.all_kwargs()
    if given.get("num_ctas") == 1:
        del given["num_ctas"]
    names = _keys.distinct_names(sorted(given), 48)
    values = (given[name] for name in sorted(given))
    plain = (one if type(one) in (int, bool) else _parameter_value(one) for one in values)
    return plain_values(dict(zip(names, plain, strict=True)))


def _parameter_value(value: Any) -> object:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, enum.Enum)
    return value if is_number and abs(value) < _LARGEST_SIZE else stable_text(value) or "''"


class Kernel:
    """What does not change between the launches of an autotuner."""

    def __init__(self, tuner: Any) -> None:
        self.tuner = tuner
        self.listed: list[Config] = copy.copy(tuner.configs)
        self.name: str = tuner.base_fn.__name__
        self.heuristics: list[tuple[str, Any]] = []  # Those that see the configuration.
        inner = tuner.fn
        while inner.fn is not tuner.base_fn:
            if isinstance(inner, Heuristics):
                self.heuristics += inner.values.items()
            inner = inner.fn
        self.is_interpreted = type(inner).__name__ == "InterpretedFunction"
        self.prunes_only_early = (
            not tuner.perf_model
            and type(tuner).prune_configs is triton.runtime.Autotuner.prune_configs
        )
        self.has_pruner = bool(tuner.early_config_prune) or not self.prunes_only_early
        self.key_layouts: dict[Hashable, tuple[list[str], list[str]]] = {}  # For `triton_key`.

        self._names_by_value: dict[Hashable, str] = {}
        self._names_by_id = {id(config): self._new_name(config) for config in self.listed}
        self._kwargs_by_id = {id(config): config.all_kwargs() for config in self.listed}
        self.configs = self.by_name(self.listed)
        self.source = digest([kernel_digest(inner), sorted(self.configs)])
        self.fixed_kwargs = self.configs[min(self.configs)].all_kwargs()

        declared = inspect.signature(tuner.base_fn).parameters
        self.defaults = {
            name: one.default for name, one in declared.items() if one.default is not one.empty
        }
        self.constexprs = {
            name for name, one in declared.items() if "constexpr" in str(one.annotation)
        }
        self.unspecialised = {
            one.name for one in getattr(inner, "params", ()) if one.do_not_specialize
        }
        self.decisive = self.constexprs | set(tuner.keys)
        # A random seed says nothing about time, and would make every launch a new problem.
        self.inputs = [
            name
            for name in declared
            if name in self.decisive or not re.search("(^|_)(seed|philox)(_|$)", name.lower())
        ]

    def reader(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Reader:
        given = dict(zip(self.tuner.arg_names, args, strict=False))
        if len(given) < len(args) or not given.keys().isdisjoint(kwargs):
            raise TypeError(f"{self.name} got too many arguments, or one of them twice")
        return Reader(given, kwargs, self.defaults, self.inputs, self.decisive, self.has_pruner)

    def name_of(self, config: Config) -> str:
        if name := self._names_by_id.get(id(config)):
            return name
        try:
            key = (*config.all_kwargs().items(), getattr(config.pre_hook, "__code__", None))
            return self._names_by_value.get(key) or self._names_by_value.setdefault(
                key, self._new_name(config)
            )
        except TypeError:  # A value that has no hash.
            return self._new_name(config)

    def kwargs_of(self, config: Config) -> dict[str, Any]:
        return self._kwargs_by_id.get(id(config)) or dict(config.all_kwargs())

    def by_name(self, configs: list[Config]) -> dict[str, Config]:
        try:
            return {self._names_by_id[id(config)]: config for config in configs}
        except KeyError:  # A pruner may make new ones.
            return {self.name_of(config): config for config in configs}

    def operation(self, mode: Mode) -> str:
        (name,) = _keys.distinct_names([self.name], 80)
        name = "planreg_" if name.lower() == "planreg" else name
        return f"{name}.{digest([self.source, self.mode_text(mode)])[:10]}".lower()

    def mode_text(self, mode: Mode) -> dict[str, str]:
        return dict(zip(self.inputs, map(kind_text, mode), strict=True))

    def size_kinds(self, mode: Mode) -> dict[str, int]:
        """The name and kind of each of `Launch.sizes`."""
        kinds: dict[str, int] = {}

        def add(name: str, kind: Any, is_decisive: bool) -> None:
            if kind is int or kind is bool:
                plain = _keys.STRIDE if "stride" in name.lower() else _keys.ARGUMENT
                kinds[name] = _keys.DECISIVE if is_decisive or kind is bool else plain
            elif isinstance(kind, tuple) and kind[0] is tuple:
                for i, member in enumerate(kind[1:]):
                    add(f"{name}[{i}]", member, is_decisive)
            elif isinstance(kind, tuple):
                kinds.update({f"{name}.shape[{i}]": _keys.DIMENSION for i in range(kind[1])})

        for name, kind in zip(self.inputs, mode, strict=True):
            add(name, kind, name in self.decisive)
        return kinds | {f"grid[{i}]": _keys.GRID for i in range(3)}

    def subject(self, mode: Mode, driver: str) -> Subject:
        blocks = {one for one in self.fixed_kwargs.values() if type(one) is int and one > 4}
        divisors = sorted(blocks)[-_MAX_DIVISORS:]
        divisors += [block for block in (16, 32, 64, 128, 256) if block not in blocks]
        kinds = self.size_kinds(mode)
        return Subject(
            self.name,
            self.source,
            self.mode_text(mode),
            kinds,
            divisors,
            triton.__version__,
            driver,
        )

    @staticmethod
    def _new_name(config: Config) -> str:
        hook = {"pre_hook": getattr(config.pre_hook, "__name__", "")} if config.pre_hook else {}
        return configuration_name(parameters_of(config)) + "".join(
            f",{name}={value}" for name, value in hook.items()
        )


class Launch:
    """The arguments of one launch. `kwargs` has the grid and the warm-up flag, as in Triton."""

    __slots__ = ("args", "kernel", "kwargs", "named", "positional")

    def __init__(self, kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.kernel = kernel
        self.args = args
        self.kwargs = kwargs
        self.positional = dict(zip(kernel.tuner.arg_names, args, strict=False))
        self.named = {**kernel.defaults, **self.positional, **kwargs}

    def all_sizes(self, sizes: _keys.Sizes) -> _keys.Sizes:
        """Adds the grid of one fixed configuration to the arguments' sizes."""
        sizes += self.grid(self.kernel.fixed_kwargs)
        if max(sizes) > _LARGEST_SIZE:  # Triton takes unsigned integers too.
            return tuple(min(size, _LARGEST_SIZE) for size in sizes)
        return sizes

    def grid(self, config_kwargs: Mapping[str, Any]) -> tuple[int, int, int]:
        grid = self.kwargs["grid"]
        try:
            if callable(grid):
                grid = grid(self._meta(config_kwargs))
            x, y, z = [*grid, 1, 1][:3]
            return int(x), int(y), int(z)
        except Exception:  # It need not work for a configuration that the pruner leaves out.
            return 0, 0, 0

    def view(self) -> Any:
        """The autotuner as it is during this launch, but private to it, and so to its thread."""
        tuner = self.kernel.tuner
        view = object.__new__(type(tuner))
        view.__dict__ = {**tuner.__dict__, "nargs": self.positional, "configs": [*tuner.configs]}
        return view

    def allowed(self) -> list[Config]:
        """The configurations that the kernel's pruners leave."""
        kernel = self.kernel
        if not kernel.has_pruner:
            return kernel.listed
        if kernel.prunes_only_early:  # Making a view takes microseconds.
            left = kernel.tuner.early_config_prune([*kernel.listed], self.positional, **self.kwargs)
            if left:
                return list(left)
        return list(self.view().prune_configs(self.kwargs))

    def triton_key(self, mode: Mode) -> Hashable:
        """Where the autotuner's own cache keeps the configuration of this launch."""
        kernel, named = self.kernel, self.named
        layout = kernel.key_layouts.get(place := (mode, len(self.args), *self.kwargs))
        if layout is None:
            given = {**self.positional, **self.kwargs}
            layout = kernel.key_layouts[place] = (
                [name for name in kernel.tuner.keys if name in given],
                [str(one.dtype) for one in given.values() if hasattr(one, "dtype")],
            )
        return *map(named.get, layout[0]), *layout[1]

    def program(self, config: Config) -> Hashable:
        """Launches of one mode that agree in this run the same compiled code."""
        kernel = self.kernel
        try:
            meta = self._meta(config.all_kwargs())
        except Exception:  # Its launch would raise the same.
            return None

        def part(name: str, value: Any) -> Hashable:
            if isinstance(value, torch.Tensor):
                return bool(value.data_ptr() % 16)
            if name in kernel.constexprs:
                return stable_text(value)
            if type(value) is not int:
                return None
            is_wide = not -(2**31) <= value < 2**31
            return (
                is_wide if name in kernel.unspecialised else (is_wide, value == 1, value % 16 == 0)
            )

        return kernel.name_of(config), *(part(name, meta.get(name)) for name in kernel.inputs)

    def _meta(self, config_kwargs: Mapping[str, Any]) -> dict[str, Any]:
        meta = {**self.named, **config_kwargs}
        for name, heuristic in self.kernel.heuristics:
            meta[name] = heuristic(meta)
        return meta

    def compile(self, config: Config) -> Any:
        """Compiles it with a configuration, and changes none of its arguments."""
        kwargs = {**self.positional, **self.kwargs, "warmup": True}
        config_kwargs = config.all_kwargs()
        if config.pre_hook and any(map(is_descriptor, kwargs.values())):
            # The hook may set block shapes, which are compiled in. It must reach no real data.
            stand_ins = {name: _stand_in(one) for name, one in kwargs.items()}
            config.pre_hook({**stand_ins, **config_kwargs})
            kwargs |= {name: one for name, one in stand_ins.items() if is_descriptor(one)}
        args = [kwargs.pop(name) for name in self.positional]
        return self.kernel.tuner.fn.run(*args, **kwargs, **config_kwargs)


def _stand_in(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")
    if is_descriptor(value):
        value = copy.copy(value)
        value.base, value.block_shape = _stand_in(value.base), copy.copy(value.block_shape)
    return value
