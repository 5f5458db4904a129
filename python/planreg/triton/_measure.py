"""Times the configurations of one launch, and leaves its arguments as they were."""

from __future__ import annotations

import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import triton
import triton.testing
from triton.runtime import driver

from planreg._table import Row, best_time_ns, describe_error
from planreg._timers import Action, CpuTimer, CudaTimer, Timer
from planreg._writer import Result
from planreg.triton._launch import Config, Launch
from planreg.triton._protocol import compile_and_load, is_compile_failure

_CLOSE = 1.05  # Configurations within this of the best are timed a second time.


def _tensors(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for member in value:
            yield from _tensors(member)
    elif hasattr(value, "base"):  # A descriptor, or a tensor under another type.
        yield from _tensors(value.base)


@contextlib.contextmanager
def _restoring(launch: Launch) -> Iterator[None]:
    """Puts back the bytes of every tensor, since few kernels declare all that they update."""
    saved = {}
    for tensor in _tensors(list(launch.named.values())):
        if tensor.numel() == 0 or tensor.is_meta:
            continue
        last = sum(
            (size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True)
        )
        width = tensor.element_size()
        memory = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(
            tensor.untyped_storage(), tensor.storage_offset() * width, ((last + 1) * width,)
        )
        if (place := (memory.device, memory.data_ptr(), len(memory))) not in saved:
            try:
                saved[place] = memory, memory.clone()
            except torch.OutOfMemoryError:
                saved[place] = memory, memory.cpu()
    try:
        yield
    finally:
        for memory, original in saved.values():
            memory.copy_(original)


class Meter:
    def __init__(self, cold_cache: bool) -> None:
        self._cold_cache = cold_cache
        self._timers: dict[tuple[int, int], Timer] = {}
        self._has_timed = False  # By its own timer, which is quick enough to use twice.

    def measure(self, launch: Launch, configs: dict[str, Config], deadline: float) -> Row:
        """Gives nothing if time runs out: the best of a few would pass for the shape's winner."""
        errors: list[Exception | None] = [None] * len(configs)
        if not launch.kernel.is_interpreted:
            warmups = [functools.partial(launch.compile, config) for config in configs.values()]
            errors = compile_and_load(warmups, deadline)
        if any(isinstance(error, TimeoutError) for error in errors):
            return {}
        row: Row = {}
        with _restoring(launch):
            self._has_timed = False
            for (name, config), error in zip(configs.items(), errors, strict=True):
                if time.monotonic() > deadline:
                    return {}
                if error:
                    row[name] = Result(failure="cannot_run", message=describe_error(error))
                else:
                    row[name] = self._time(launch, config, 1.5 * best_time_ns(row))
            timed = sorted((one.time_ns, name) for name, one in row.items() if not one.failure)
            close = [name for time_ns, name in timed if time_ns < _CLOSE * timed[0][0]]
            for name in close if self._has_timed and len(close) > 1 else ():
                again = self._time(launch, configs[name], math.inf)
                if not again.failure:
                    row[name] = Result((row[name].time_ns + again.time_ns) / 2, again.programs)
            if timed:
                arguments = launch.positional | launch.kwargs | configs[timed[0][1]].all_kwargs()
                launch.kernel.tuner.pre_hook(arguments, reset_only=True)
        return row

    def _time(self, launch: Launch, config: Config, slow_ns: float) -> Result:
        """Goes through the autotuner's own `_bench`, which runs the kernel's hooks and timer."""

        def bench(run: Action, quantiles: Sequence[float] | None = None, **_: object) -> Any:
            self._has_timed = True
            time_ms = self._timer(launch).time_ns(run, slow_ns=slow_ns) / 1e6
            return [time_ms] * len(quantiles) if quantiles else time_ms

        view, is_interpreted = launch.view(), launch.kernel.is_interpreted
        is_cuda = not is_interpreted and driver.active.get_current_target().backend == "cuda"
        own_bench = vars(view).get("do_bench", view._do_bench)
        if (is_cuda or is_interpreted) and own_bench in (None, triton.testing.do_bench):
            view.do_bench = bench
        try:
            with _as_default_bench(bench) if is_cuda else contextlib.nullcontext():
                times_ms = view._bench(*launch.args, config=config, **launch.kwargs)
        except Exception as error:
            if not is_compile_failure(error):
                raise
            return Result(failure="cannot_run", message=describe_error(error))
        time_ns = 1e6 * float(times_ms[0] if isinstance(times_ms, list | tuple) else times_ms)
        if not math.isfinite(time_ns):
            return Result(failure="cannot_run", message="it did not compile, or has no finite time")
        return Result(max(time_ns, 1), math.prod(launch.grid(config.all_kwargs())))

    def _timer(self, launch: Launch) -> Timer:
        if launch.kernel.is_interpreted:
            return CpuTimer("Triton interpreter")
        device = driver.active.get_current_device()
        stream = driver.active.get_current_stream(device)
        if (device, stream) not in self._timers:
            torch.cuda.synchronize()  # Makes the device's context current in this thread.
            self._timers[device, stream] = CudaTimer(stream, cold_cache=self._cold_cache)
        return self._timers[device, stream]


@contextlib.contextmanager
def _as_default_bench(bench: Callable[..., Any]) -> Iterator[None]:
    """Makes `bench` the driver's timer in this thread. A kernel's own may wrap that."""
    active, thread = driver.active, threading.current_thread()
    stock = active.get_benchmarker
    active.get_benchmarker = lambda: bench if threading.current_thread() is thread else stock()
    try:
        yield
    finally:
        active.get_benchmarker = stock
