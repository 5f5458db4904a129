"""The measurements. Each part runs in a process of its own, and gives a JSON object."""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import triton
from triton.runtime.autotuner import Autotuner
from workloads import WORKLOADS, Call

import planreg
import planreg.triton
from planreg.triton._launch import Kernel, Launch
from planreg.triton._protocol import compile_and_load

Figures = dict[str, Any]
HostTimes = dict[str, list[float]]


def _seconds(call: Call) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return time.perf_counter() - start


@contextlib.contextmanager
def _watching(watch: Callable[[Any, Call, Any, Any], Any], inner: Any = None) -> Iterator[None]:
    """Hands each launch with a choice of configurations to `watch(tuner, launch, args, kwargs)`."""
    inner = inner or Autotuner.run

    def run(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        launch = functools.partial(inner, tuner, *args, **kwargs)
        return watch(tuner, launch, args, kwargs) if len(tuner.configs) > 1 else launch()

    with mock.patch.object(Autotuner, "run", run):
        yield


def _picks(call: Call) -> list[str]:
    """The configuration that each launch ran."""
    picks = []

    def note(tuner: Any, launch: Call, *_: Any) -> None:
        launch()
        picks.append(Kernel(tuner).name_of(tuner.best_config))

    with _watching(note):
        call()
    return picks


def _time_host(calls: list[Call], run: Any, times_us: HostTimes) -> None:
    """For each kernel's first launch in a call, notes the time that `Autotuner.run` adds."""
    launched = set()
    entered = 0

    def timed(tuner: Any, launch: Call, *_: Any) -> None:
        inner = tuner.fn.run

        def enter(*args: Any, **kwargs: Any) -> Any:
            nonlocal entered
            entered = time.perf_counter_ns()
            return inner(*args, **kwargs)

        tuner.fn.run = enter
        start = time.perf_counter_ns()
        launch()
        del tuner.fn.run
        if tuner not in launched:
            launched.add(tuner)
            times_us[tuner.base_fn.__name__].append((entered - start) / 1e3)

    with _watching(timed, run):
        for call in calls:
            launched.clear()
            call()


def _speeds(calls: list[Call]) -> dict[str, list[float]]:
    """Each call's time on the GPU alone, and by the clock in a loop, which includes the host's."""
    timer = planreg.CudaTimer()

    def loop_ns(call: Call) -> float:
        return (
            1e9 * min(_seconds(lambda: [call() is None for _ in range(10)]) for _ in range(3)) / 10
        )

    return {"gpu": [timer.time_ns(call) for call in calls], "loop": list(map(loop_ns, calls))}


def _give_triton(winners: dict[str, int], call: Call) -> Any:
    """Calls with Triton's autotuners as they are after choosing these, and gives the result."""

    def remember(tuner: Any, launch: Call, args: Any, kwargs: Any) -> None:
        key = Launch(Kernel(tuner), args, kwargs).triton_key(())
        tuner.cache = {key: tuner.configs[winners[tuner.base_fn.__name__]]}
        launch()

    with _watching(remember):
        return call()


class Parts:
    def __init__(self, folder: Path, workload: str) -> None:
        self.folder = folder
        self.name = workload
        self.make = WORKLOADS[workload].make
        self.tuning_shapes, self.new_shapes = WORKLOADS[workload].shapes()
        self.registry = folder / f"{workload}.planreg"
        torch.set_grad_enabled(False)
        self.make(*self.tuning_shapes[0])  # Loads the libraries, and launches none of the kernels.

    def stock_cold(self) -> Figures:
        return {"first_call_s": _seconds(self.make(*self.new_shapes[0]))}

    stock_warm = stock_cold

    def tune(self) -> Figures:
        self.registry.unlink(missing_ok=True)
        Path(f"{self.registry}.tuning").unlink(missing_ok=True)
        start = time.perf_counter()
        with planreg.triton.tune(self.registry) as tuning:
            for shape in self.tuning_shapes:
                self.make(*shape)()
        return {
            "tuning_s": time.perf_counter() - start,
            "summaries": [str(summary) for summary in tuning.summaries],
            "device": torch.cuda.get_device_name(),
            "triton": triton.__version__,
        }

    def stock_tune(self) -> Figures:
        """Triton tunes every kernel on four of the shapes, with all of them compiled already."""
        figures: Figures = {"tuning_s": [], "winners": []}

        def afresh(tuner: Any, launch: Call, *_: Any) -> None:
            if tuner.base_fn.__name__ not in figures["winners"][-1]:
                tuner.cache.clear()
                tuner.cache_results = False
            launch()
            figures["winners"][-1][tuner.base_fn.__name__] = tuner.configs.index(tuner.best_config)

        with _watching(afresh):
            for shape in self.tuning_shapes[:4]:
                figures["winners"].append({})
                figures["tuning_s"].append(_seconds(self.make(*shape)))
        return figures

    def exhaustive(self) -> Figures:
        """For each of 16 new shapes and each of its launches, every configuration's time."""
        timer = planreg.CudaTimer()
        shapes: list[list[dict[str, float]]] = []

        def search(tuner: Any, _: Call, args: Any, kwargs: Any) -> None:
            launch = Launch(Kernel(tuner), args, kwargs)
            configs = launch.kernel.by_name(launch.allowed())
            errors = compile_and_load(
                functools.partial(launch.compile, one) for one in configs.values()
            )
            view = launch.view()
            view.do_bench = lambda run, quantiles: timer.time_ns(run)
            working = [name for name, error in zip(configs, errors, strict=True) if not error]
            rounds = defaultdict(list)
            for name in *working, *reversed(working):
                time_ns = view._bench(*args, config=configs[name], **kwargs)
                rounds[name].append(math.inf if isinstance(time_ns, list) else time_ns)
            shapes[-1].append({name: statistics.mean(times) for name, times in rounds.items()})

        with _watching(search):
            for shape in self.new_shapes[:16]:
                shapes.append([])
                self.make(*shape)()
        return {"times_ns": shapes}

    def serve_warm(self) -> Figures:
        call = self.make(*self.new_shapes[0])

        def serve_and_call() -> None:
            planreg.triton.serve(self.registry, strict=True)
            call()

        return {"first_call_s": _seconds(serve_and_call)}

    def serve_cold(self) -> Figures:
        figures = self.serve_warm()
        calls = [_seconds(self.make(*shape)) for shape in self.new_shapes[1:]]
        return figures | {"worst_call_s": max(calls), "slow_calls": sum(s > 0.1 for s in calls)}

    def host(self) -> Figures:
        """Compiles ahead, and compares the host's cost for a launch with that of Triton's."""
        figures: Figures = {"compiled": []}
        stock_run = inspect.unwrap(Autotuner.run)  # Without the lock that fla puts around it.
        runs = {"new_us": None, "seen_us": None, "stock_seen_us": stock_run}
        host_us: dict[str, HostTimes] = {name: defaultdict(list) for name in runs}
        with planreg.triton.serve(self.registry, strict=True, compile_ahead=True):
            self.make(*self.tuning_shapes[0])()
            with (
                mock.patch.object(Autotuner, "_bench", side_effect=AssertionError("it timed")),
                triton.knobs.runtime.scope(),
            ):
                triton.knobs.runtime.jit_cache_hook = lambda **job: figures["compiled"].append(
                    job["key"]
                )
                # In turns, since the host's speed drifts. Triton finds the picks in its own cache.
                for start in range(0, len(self.new_shapes), 10):
                    calls = [self.make(*shape) for shape in self.new_shapes[start : start + 10]]
                    for name, run in runs.items():
                        _time_host(calls, run, host_us[name])
        for name, times in host_us.items():
            figures[name] = {kernel: statistics.median(one) for kernel, one in times.items()}
        return figures

    def serve(self) -> Figures:
        """Compares picks, results and speeds with Triton's."""
        figures: Figures = {}
        keeps_first_winners = self.name == "delta_rule"
        with planreg.triton.serve(self.registry, strict=True):
            calls = [self.make(*shape) for shape in self.new_shapes[:16]]
            figures["picks"] = [_picks(call) for call in calls]
            results = [call() for call in calls]
            if keeps_first_winners:
                figures["time_ns"] = _speeds(calls)

        winners = json.loads((self.folder / f"{self.name}.stock_tune.json").read_text())["winners"]
        others = (_give_triton(winners[0], call).float() for call in calls)
        figures["errors"] = [
            float((got.float() - other).norm() / other.norm())
            for got, other in zip(results, others, strict=True)
        ]
        for first, shape in zip(winners, self.tuning_shapes, strict=False):
            if keeps_first_winners:
                _give_triton(first, self.make(*shape))
                for call in calls:  # Triton tunes again wherever a key is new to it.
                    call()
                figures.setdefault("stock_time_ns", []).append(_speeds(calls))
        return figures
