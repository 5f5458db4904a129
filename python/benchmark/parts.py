"""The measurements. Each part runs in a process of its own, and gives a JSON object."""

from __future__ import annotations

import contextlib
import functools
import json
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
from workloads import DEVICE, WORKLOADS, Call

import planreg
import planreg.triton
from planreg.triton._launch import Kernel, Launch
from planreg.triton._protocol import compile_and_load

Figures = dict[str, Any]


def _seconds(call: Call) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return time.perf_counter() - start


@contextlib.contextmanager
def _watching(watch: Callable[[Any, Callable[[], Any], Any, Any], Any]) -> Iterator[None]:
    """Hands each launch with a choice of configurations to `watch(tuner, launch, args, kwargs)`."""
    inner = Autotuner.run

    def run(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        launch = functools.partial(inner, tuner, *args, **kwargs)
        return watch(tuner, launch, args, kwargs) if len(tuner.configs) > 1 else launch()

    with mock.patch.object(Autotuner, "run", run):
        yield


def _picks(call: Call) -> list[tuple[Any, int]]:
    """Each launch's autotuner, and the position of the configuration that it ran."""
    picks = []

    def note(tuner: Any, launch: Call, *_: Any) -> None:
        launch()
        picks.append((tuner, tuner.configs.index(tuner.best_config)))

    with _watching(note):
        call()
    return picks


def _host_us(calls: Iterator[Call]) -> dict[str, float]:
    """For each kernel, the median time in `Autotuner.run` before the launch proper begins."""
    times = defaultdict(list)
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
        times[tuner.base_fn.__name__].append((entered - start) / 1e3)

    with _watching(timed):
        for call in calls:
            call()
    return {name: statistics.median(values) for name, values in times.items()}


class Parts:
    def __init__(self, folder: Path, workload: str) -> None:
        self.folder = folder
        self.name = workload
        self.make = WORKLOADS[workload].make
        self.tuning_shapes, self.new_shapes = WORKLOADS[workload].shapes()
        self.registry = folder / f"{workload}.planreg"
        torch.set_grad_enabled(False)
        torch.zeros(1, device=DEVICE)

    def stock_cold(self) -> Figures:
        return {"first_call_s": _seconds(self.make(*self.new_shapes[0]))}

    stock_warm = stock_cold

    def tune(self) -> Figures:
        """From empty caches. Then Triton tunes on four of the shapes, with all already compiled."""
        self.registry.unlink(missing_ok=True)
        Path(f"{self.registry}.tuning").unlink(missing_ok=True)
        self.make(*self.tuning_shapes[0])  # Imports the library.
        start = time.perf_counter()
        with planreg.triton.tune(self.registry, quiet=True) as tuning:
            for shape in self.tuning_shapes:
                self.make(*shape)()
        figures: Figures = {
            "tuning_s": time.perf_counter() - start,
            "summaries": [str(summary) for summary in tuning.summaries],
            "device": torch.cuda.get_device_name(),
            "triton": triton.__version__,
        }

        def afresh(tuner: Any, launch: Call, *_: Any) -> None:
            if tuner not in tuned:
                tuner.cache.clear()
                tuner.cache_results = False
            launch()
            tuned[tuner] = tuner.configs.index(tuner.best_config)

        figures["stock_tuning_s"], figures["stock_picks"] = [], []
        for shape in self.tuning_shapes[:4]:
            tuned: dict[Any, int] = {}
            with _watching(afresh):
                figures["stock_tuning_s"].append(_seconds(self.make(*shape)))
            figures["stock_picks"].append({t.base_fn.__name__: pick for t, pick in tuned.items()})
        return figures

    def exhaustive(self) -> Figures:
        """For each of 16 new shapes and each of its launches, every configuration's time."""
        timer = planreg.CudaTimer()
        shapes: list[list[dict[int, float]]] = []

        def search(tuner: Any, _: Call, args: Any, kwargs: Any) -> None:
            launch = Launch(Kernel(tuner), args, kwargs)
            configs = list(launch.allowed().values())
            errors = compile_and_load(functools.partial(launch.compile, one) for one in configs)
            view = launch.view()
            view.do_bench = lambda run, quantiles: timer.time_ns(run)
            rounds = defaultdict(list)
            for config, error in 2 * list(zip(configs, errors, strict=True)):
                if not error:
                    time_ns = view._bench(*args, config=config, **kwargs)
                    rounds[tuner.configs.index(config)].append(time_ns)
            shapes[-1].append({pick: statistics.mean(times) for pick, times in rounds.items()})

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

    def serve(self) -> Figures:
        """Compiles ahead, and compares picks, results and costs with Triton's."""
        figures: Figures = {}
        with planreg.triton.serve(self.registry, strict=True, compile_ahead=True):
            self.make(*self.tuning_shapes[0])()
            compiled = []
            with (
                mock.patch.object(Autotuner, "_bench", side_effect=AssertionError("it timed")),
                triton.knobs.runtime.scope(),
            ):
                triton.knobs.runtime.jit_cache_hook = lambda **job: compiled.append(job["repr"])
                figures["new_us"] = _host_us(self.make(*shape) for shape in self.new_shapes)
            figures["compiled"] = compiled
            calls = [self.make(*shape) for shape in self.new_shapes[:16]]
            figures["seen_us"] = _host_us(iter(200 * calls[:1]))
            picks = [_picks(call) for call in calls]
            results = [call() for call in calls]
        figures["picks"] = [[position for _, position in shape] for shape in picks]

        tuners = {tuner: tuner.configs for shape in picks for tuner, _ in shape}
        stock_picks = json.loads((self.folder / f"{self.name}.tune.json").read_text())[
            "stock_picks"
        ]

        @contextlib.contextmanager
        def stock(first_shape: int, copies: int) -> Iterator[None]:
            """Triton as it is after tuning on that shape. Two copies leave it a choice to cache."""
            for tuner, configs in tuners.items():
                tuner.configs = copies * [configs[stock_picks[first_shape][tuner.base_fn.__name__]]]
            yield
            for tuner, configs in tuners.items():
                tuner.configs = configs

        with stock(0, 2):
            calls[0]()
            figures["stock_seen_us"] = _host_us(iter(200 * calls[:1]))
        with stock(0, 1):
            pairs = [
                (got.float(), call().float()) for got, call in zip(results, calls, strict=True)
            ]
        figures["errors"] = [float((got - other).norm() / other.norm()) for got, other in pairs]

        if self.name == "delta_rule":  # Its autotuners keep the first shape's winners for all.
            timer = planreg.CudaTimer()
            with planreg.triton.serve(self.registry, strict=True):
                figures["time_ns"] = [timer.time_ns(call) for call in calls]
            figures["stock_time_ns"] = []
            for first_shape in range(len(stock_picks)):
                with stock(first_shape, 1):
                    figures["stock_time_ns"].append([timer.time_ns(call) for call in calls])
        return figures
