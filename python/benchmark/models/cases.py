"""One case of compare.py, in a process of its own."""

from __future__ import annotations

import contextlib
import copy
import fcntl
import itertools
import random
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from networks import make_input, make_model

import planreg.torch

ROUNDS = 15
ROUND_SECONDS = 0.015
STREAM_IMAGES = 200
STREAM_SECONDS = 10  # A side that needs longer stops there, and says how many images it did.
BACKENDS = {"pytorch": "inductor", "planreg": "planreg"}


class Case:
    """`setting` is f16, f32 or tf32 for frozen graphs, or plain for the one line in f16."""

    def __init__(self, folder: Path, network: str, batch: int, setting: str) -> None:
        self.folder = folder
        self.host_lock = (folder / "host.lock").open("w")
        fcntl.flock(self.host_lock, fcntl.LOCK_SH)
        self.is_plain = setting == "plain"
        self.dtype = torch.float32 if "f32" in setting else torch.float16
        torch.set_grad_enabled(False)
        with self.gpu(fcntl.LOCK_SH):
            self.model = make_model(network).to(self.dtype)
            self.input = self.prepare(make_input(network, batch))
            if not self.is_plain:
                self.model.to(memory_format=torch.channels_last)
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = setting == "tf32"
        torch.backends.cudnn.benchmark = torch._inductor.config.freezing = not self.is_plain

    def prepare(self, x: Any) -> Any:
        if x.dim() != 4:
            return x
        layout = torch.contiguous_format if self.is_plain else torch.channels_last
        return x.to(self.dtype, memory_format=layout)

    @contextlib.contextmanager
    def gpu(self, kind: int) -> Iterator[None]:
        """Timing has the GPU to itself. Whoever waits for that keeps newcomers out."""
        with (self.folder / "gpu.lock").open("w") as lock:
            with (self.folder / "queue.lock").open("w") as queue:
                fcntl.flock(queue, fcntl.LOCK_EX)
                fcntl.flock(lock, kind)
            yield
            torch.cuda.synchronize()

    @contextlib.contextmanager
    def whole_machine(self) -> Iterator[None]:
        """Waits until no other case compiles, since short calls depend on the host too."""
        fcntl.flock(self.host_lock, fcntl.LOCK_EX)
        with self.host_lock, self.gpu(fcntl.LOCK_EX):
            yield

    def compile(self, side: str, **arguments: Any) -> Any:
        """Compiles and warms up. The runs, in which Inductor tunes, have the GPU alone."""
        compiled = torch.compile(self.model, backend=BACKENDS[side], **arguments)
        with contextlib.ExitStack() as held:

            def take_gpu(_: object) -> None:
                torch._dynamo.callback_handler.remove_end_callback(take_gpu)
                held.enter_context(self.gpu(fcntl.LOCK_EX))

            torch._dynamo.callback_handler.register_end_callback(take_gpu)
            for _ in range(3):
                compiled(self.input)
        return compiled

    def let_cudnn_search(self) -> None:
        """cuDNN times its algorithms once for each shape, and other processes would mislead it."""
        with self.gpu(fcntl.LOCK_SH):
            self.model(self.input[:1, :, :32, :32])  # Loads its libraries.
        with self.gpu(fcntl.LOCK_EX):
            self.model(self.input)
        torch.cuda.empty_cache()

    def speed(self) -> dict[str, Any]:
        if torch.backends.cudnn.benchmark and self.input.dim() == 4:
            self.let_cudnn_search()
        mode = None if self.is_plain else "reduce-overhead"
        sides = {side: self.compile(side, mode=mode) for side in BACKENDS}
        with self.gpu(fcntl.LOCK_SH):
            x = self.input[:2]  # Enough to judge by, and f64 is slow.
            with torch.backends.cudnn.flags(enabled=False):
                exact = copy.deepcopy(self.model).double()(x.double() if x.dim() == 4 else x)
            errors = {
                side: float((run(self.input)[:2] - exact).norm() / exact.norm())
                for side, run in sides.items()
            }

        def time_ms(run: Any, calls: int) -> float:
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(calls):
                run(self.input)
            torch.cuda.synchronize()
            return 1e3 * (time.perf_counter() - start) / calls

        with self.whole_machine():
            once_ms = max(min(time_ms(run, 1) for _ in range(2)) for run in sides.values())
            calls = max(round(1e3 * ROUND_SECONDS / once_ms), 1)
            count = ROUNDS if calls > 1 else 5
            rounds = [[time_ms(run, calls) for run in sides.values()] for _ in range(count)]
        times = map(statistics.median, zip(*rounds, strict=True))
        return {
            "ms": dict(zip(sides, times, strict=True)),
            "error": errors,
            "layers": str(planreg.torch.explain()).splitlines(),
        }

    def first_result(self, side: str) -> dict[str, Any]:
        start = time.perf_counter()
        torch.compile(self.model, backend=BACKENDS[side], mode="reduce-overhead")(self.input).cpu()
        return {"seconds": time.perf_counter() - start}

    def stream(self, side: str) -> dict[str, Any]:
        """Each image is waited for, and no width comes twice or was seen when compiling."""
        torch.backends.cudnn.benchmark = side.endswith("benchmark")
        widths = random.Random(0).sample(range(225, 1025), STREAM_IMAGES)
        with self.gpu(fcntl.LOCK_SH):
            images = [self.prepare(make_input("", 1, width)) for width in widths]
            # PyTorch's max_pool2d wants one graph for even widths and one for odd ones.
            warm_ups = [self.prepare(make_input("", 1, width)) for width in (222, 224)]
        name = side.partition("_")[0]
        for self.input in warm_ups:
            torch._dynamo.mark_dynamic(self.input, 3)
            run = self.model if name == "eager" else self.compile(name)
        with self.whole_machine():
            run(self.input).cpu()
            times: list[float] = []
            for image in itertools.takewhile(lambda _: sum(times) < 1e3 * STREAM_SECONDS, images):
                start = time.perf_counter()
                run(image)
                torch.cuda.synchronize()
                times.append(1e3 * (time.perf_counter() - start))
        return {
            "images": len(times),
            "seconds": sum(times) / 1e3,
            "median_ms": statistics.median(times),
            "p99_ms": statistics.quantiles(times, n=100, method="inclusive")[98],
            "graphs": torch._dynamo.utils.counters["stats"]["unique_graphs"],
        }
