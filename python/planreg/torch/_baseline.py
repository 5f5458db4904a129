"""The times of PyTorch's own operators, which planreg's kernels have to beat.

They lie in a file of their own beside a registry, so that no engine is ever offered one.
"""

from __future__ import annotations

import contextlib
import functools
import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import torch

from planreg._core import Problem
from planreg._errors import NothingFitsError
from planreg._lookup import Device, Selector
from planreg._table import Progress
from planreg._timers import Action, CudaTimer
from planreg._writer import Writer
from planreg.torch._forms import Form, Shape, Tensor, empty_channels_last

_POINTWISE = "pointwise"
_RING_BYTES = 256 << 20
# A graph that is this long, or has this many runs, hides what a replay itself costs.
_GRAPH_NS, _MOST_RUNS = 500e3, 32


def baseline_path(registry: Path) -> Path:
    return registry.with_suffix(f".pytorch{registry.suffix}")


def _as_timed(form: Form, shape: Shape) -> tuple[str, Form]:
    """The kernel that stands for the operator, and the layer as PyTorch would run it.

    Its libraries treat these kinds very differently, so each has a model of its own.
    """
    channels = shape[1], form.out_channels
    kinds = {
        "volume": len(form.filter) == 3,
        "depthwise": form.groups > 1 and form.groups == shape[1],
        "grouped": form.groups > 1,
        "few_inputs": shape[1] < 8,
        "ragged": any(count % 8 for count in channels),
        "few_rows": not form.filter and shape[0] <= 16,
        "spatial": math.prod(form.filter) > 1,
        "dense": True,
    }
    is_f32 = form.dtype == torch.float32
    precision = "tf32" if form.allows_tf32 else "f32" if is_f32 else "16"
    bare = replace(
        form,
        dtype=torch.float32 if is_f32 else torch.float16,
        weights_tag="any",
        has_bias=not form.filter,  # Inductor adds a convolution's bias by itself.
        post_ops=(),
        is_deterministic=False,
    )
    return f"pytorch_{form.operation}_{next(filter(kinds.get, kinds))}_{precision}", bare


def _pointwise_problem(moved_bytes: int) -> Problem:
    return Problem(_POINTWISE, kib=math.ceil(moved_bytes / 1024))


def predict_ns(selector: Selector, form: Form, shape: Shape) -> float:
    """The device's time for the operator alone, with no epilogue."""
    kernel, bare = _as_timed(form, shape)
    for candidate in selector.rank(bare.problem(shape)):
        if candidate.kernel == kernel:
            return candidate.time_ns
    raise NothingFitsError(f"there are no timings of {kernel} to compare with")


def predict_pointwise_ns(selector: Selector, moved_bytes: int) -> float:
    return selector.select(_pointwise_problem(moved_bytes)).time_ns


@contextlib.contextmanager
def _best_settings(allows_tf32: bool) -> Iterator[None]:
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    before = cudnn.benchmark, cudnn.conv.fp32_precision, matmul.fp32_precision
    cudnn.benchmark = True
    cudnn.conv.fp32_precision = matmul.fp32_precision = "tf32" if allows_tf32 else "ieee"
    try:
        yield
    finally:
        cudnn.benchmark, cudnn.conv.fp32_precision, matmul.fp32_precision = before


def time_operators(
    path: Path,
    place: torch.device,
    device: Device,
    layers: Iterable[tuple[Form, Shape]],
    seconds: float,
    quiet: bool,
) -> None:
    """Adds the layers that the file lacks, until they or the seconds run out."""
    deadline = time.monotonic() + seconds
    timer, progress = _GraphTimer(place), Progress(quiet)
    ring = functools.cache(lambda dtype: _WeightRing(place, dtype))
    with Writer(path) as writer, torch.no_grad():
        writer.add_device(device)
        known = {
            problem
            for operation in ("conv", "deconv", "matmul")
            for kernel in writer.results(device.name, operation)
            for problem in kernel.results
        }
        writer.add_kernel(device.name, _POINTWISE)
        for half_bytes in (int(2 ** (power / 2)) for power in range(24, 56)):
            x = torch.randn(half_bytes // 4, device=place)
            problem = _pointwise_problem(2 * half_bytes)
            writer.add_timing(device.name, _POINTWISE, problem, timer.time_ns(x.relu))
        for form, shape in layers:
            kernel, bare = _as_timed(form, shape)
            problem = bare.problem(shape)
            if problem not in known:
                known.add(problem)
                progress.show(f"timing PyTorch, {len(known)} problems: {problem}")
                writer.add_kernel(device.name, kernel)
                with _best_settings(form.allows_tf32):
                    time_ns = _time_operator(timer, ring(bare.dtype), place, bare, shape)
                writer.add_timing(device.name, kernel, problem, time_ns)
            if time.monotonic() > deadline:
                break
        writer.fit(pruning="off")


class _GraphTimer:
    """Times runs in a CUDA graph. On a stream, each of PyTorch's takes a microsecond longer."""

    def __init__(self, place: torch.device) -> None:
        torch.cuda.synchronize(place)  # This also makes a context, which the timer takes.
        self._stream = torch.cuda.Stream(place)
        # Each replay reads the same weights, which must be cold again.
        self._timer = CudaTimer(self._stream, cold_cache=True)

    def time_ns(self, run: Action) -> float:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            runs = min(math.ceil(_GRAPH_NS / self._timer.time_ns(run, slow_ns=0)), _MOST_RUNS)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=self._stream):
                for _ in range(runs):
                    run()
            return self._timer.time_ns(graph.replay) / runs


class _WeightRing:
    """Gives each run other weights, as a build does, since a network's come from memory."""

    def __init__(self, place: torch.device, dtype: torch.dtype) -> None:
        self._values = torch.randn(_RING_BYTES // dtype.itemsize, dtype=dtype, device=place)
        self._offset = 0

    def next_like(self, weights: Tensor) -> Tensor:
        count = -(-weights.numel() // 256) * 256
        if count > len(self._values):
            return weights
        start = self._offset if self._offset + count <= len(self._values) else 0
        self._offset = start + count
        return self._values.as_strided(weights.shape, weights.stride(), start)


def _time_operator(
    timer: _GraphTimer, ring: _WeightRing, place: torch.device, form: Form, shape: Shape
) -> float:
    like = torch.empty(0, dtype=form.dtype, device=place)
    inputs, outputs = shape[1], form.out_channels
    first, second = (inputs, outputs) if form.operation == "deconv" else (outputs, inputs)
    weights = empty_channels_last(like, (first, second // form.groups, *form.filter)).normal_()
    source, bias = empty_channels_last(like, shape).normal_(), like.new_ones(outputs)
    weights = weights if form.filter else weights.t()
    return timer.time_ns(lambda: form.run_by_pytorch(source, ring.next_like(weights), bias))
