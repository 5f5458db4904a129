"""Decides, when compiling, whether a layer is better off with planreg or with PyTorch."""

from __future__ import annotations

import atexit
import functools
import math
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from planreg import _core
from planreg._errors import MissingRegistryError, NotFoundError, NothingFitsError
from planreg._lookup import Device, Registry, Selector, shipped_registry
from planreg.torch import _baseline
from planreg.torch._forms import Shape
from planreg.torch._matching import Match, value_of
from planreg.torch._operator import RUN, add_layer
from planreg.torch._report import Row, warn_once
from planreg.torch._rewrite import Placement

# Both times are predictions, so a layer changes hands only for a clear gain.
_MARGIN = 0.95
# What a call from Inductor's code costs the host, which a CUDA graph's replay does not pay.
_HOST_NS = {"conv": 20e3, "deconv": 20e3, "matmul": 12e3, "pointwise": 8e3}
_OPERATOR_HOST_NS, _LAUNCH_HOST_NS = 6e3, 4e3


def gpu_of(place: Any) -> int | None:
    """CUDA's number for a device of PyTorch, if it is one of NVIDIA's."""
    return int(place.index) if place.type == "cuda" and not torch.version.hip else None


@dataclass(frozen=True)
class Target:
    """A GPU with the models of planreg's kernels, and of PyTorch's unless nothing is compared."""

    engine: _core.Engine
    baseline: Selector | None


def find_target(place: Any, registry: Path | None, is_replayed: bool, compares: bool) -> Target:
    """Raises NotFoundError or DeviceError where planreg cannot serve the device."""
    ordinal = gpu_of(place)
    if ordinal is None:
        raise NotFoundError(f"it runs on {place.type}, and not on an NVIDIA GPU")
    if registry is None:
        shipped = shipped_registry("hopper"), shipped_registry("h100")
        paths = [path for path in shipped if _baseline.baseline_path(path).exists()]
    else:
        paths = [registry]
    files = [*paths, *map(_baseline.baseline_path, paths if compares else [])]
    versions = tuple(file.stat().st_mtime_ns if file.exists() else 0 for file in files)
    return _open_target(ordinal, tuple(paths), is_replayed, compares, versions)


@functools.cache
def _open_target(
    ordinal: int, paths: tuple[Path, ...], is_replayed: bool, compares: bool, versions: object
) -> Target:
    device = Device(*_core.cuda_device(ordinal))
    registries = {
        path: registry
        for path, registry in zip(paths, map(Registry, paths), strict=True)
        if any(one.compute_capability == device.compute_capability for one in registry.devices)
    }
    if not registries:
        raise NotFoundError(f"no registry knows the {device.name}; planreg.torch.tune makes one")
    baseline = None
    if compares:
        try:
            files = map(_baseline.baseline_path, registries)
            baseline = Selector(*files, device=device, nearest_device=True)
        except MissingRegistryError as error:
            hint = f"`python -m planreg.torch {paths[0]}` times PyTorch's operators"
            raise MissingRegistryError(f"{error}; {hint}") from None
    has_opencl, has_nvrtc = _core.cuda_compilers()
    if not has_opencl:
        warn_once(
            "NVIDIA's OpenCL library, libnvidia-opencl.so.1, is missing, so only planreg's CUDA"
            " kernels can be compiled; PyTorch runs the other layers"
        )
    elif not has_nvrtc:
        warn_once("NVRTC is missing, so planreg's CUDA kernels cannot be compiled")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser(), "planreg")
    layers = [registry._core for registry in registries.values()]
    engine = _core.Engine.create(layers, ordinal, not is_replayed, cache)
    atexit.register(engine.stop)
    return Target(engine, baseline)


@dataclass
class Chooser:
    """Places the layers of one graph."""

    registry: Path | None
    is_replayed: bool
    compares: bool
    # Layers that always have the same problem share their lookups.
    _placed: dict[object, tuple[Placement, _core.Layer, Shape]] = field(default_factory=dict)

    def target(self, place: Any) -> Target:
        return find_target(place, self.registry, self.is_replayed, self.compares)

    def __call__(self, match: Match, row: Row) -> Placement:
        form, source = match.form, value_of(match.source)
        target = self.target(source.device)
        problem = form.problem(match.shape)
        row.layer = replace(row.layer, problem=str(problem))
        kernel, time_ns, launches, axes = target.engine.assess(problem)
        if axes is None:  # No tensor can hold blocked weights, so each call reorders them.
            match.form = replace(form, weights_tag=match.given_weights_tag())
            return self(match, row)
        if target.baseline:
            pytorch_ns, pytorch_host_ns = _pytorch_costs(target.baseline, match)
            if not self.is_replayed:
                time_ns = max(time_ns, _OPERATOR_HOST_NS + launches * _LAUNCH_HOST_NS)
                pytorch_ns = max(pytorch_ns, pytorch_host_ns)
            row.layer = replace(row.layer, time_ns=time_ns, pytorch_ns=pytorch_ns)
            if time_ns > _MARGIN * pytorch_ns:
                raise NothingFitsError(f"{kernel} would gain too little")
        key = form, source.device, str(source.shape)
        if key not in self._placed:
            number = add_layer(form)
            runner = _core.Layer.add(
                number, target.engine, form.pattern(), form.axis_rules(), form.tensor_names(), axes
            )
            runner.start(match.shape)  # Its program is compiled while Inductor goes on.
            self._placed[key] = Placement(RUN, number, axes), runner, match.shape
        placement, row.runner, _ = self._placed[key]
        return placement

    def wait_for_programs(self) -> None:
        """So that the first call, which a CUDA graph may record, runs the best kernels."""
        for _, runner, shape in self._placed.values():
            runner.settle(shape)


def _pytorch_costs(baseline: Selector, match: Match) -> tuple[float, float]:
    """The device's and the host's time, with the kernels that Inductor would add."""
    form, weights = match.form, value_of(match.weights)
    passes = []  # The elements that each moves.
    if match.needs_own_pass():
        operands = sum(post_op.operand == "per_tensor" for post_op in form.post_ops)
        passes.append((2 + operands) * math.prod(form.result_shape(match.shape)))
    if form.filter and form.weights_tag != "any" and weights.size(1) > 1 != weights.stride(1):
        passes.append(2 * weights.numel())  # cuDNN wants them channels last too.
    device_ns = _baseline.predict_ns(baseline, form, match.shape)
    device_ns += sum(_baseline.predict_pointwise_ns(baseline, n * weights.itemsize) for n in passes)
    return device_ns, _HOST_NS[form.operation] + len(passes) * _HOST_NS["pointwise"]
