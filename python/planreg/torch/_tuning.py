"""From a model to a registry of one's own."""

from __future__ import annotations

import math
import shutil
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import torch

from planreg import _core
from planreg._errors import DeviceError, NotFoundError, NothingFitsError
from planreg._lookup import Device, FilePath
from planreg._table import budget_seconds
from planreg.torch import _targets
from planreg.torch._backend import compile_graph, inductor_options
from planreg.torch._baseline import baseline_path, time_operators
from planreg.torch._draws import draw_layers
from planreg.torch._forms import Form, Shape
from planreg.torch._matching import Match, value_of
from planreg.torch._operator import RUN_BY_PYTORCH, add_layer
from planreg.torch._report import Row
from planreg.torch._rewrite import Placement

_RANDOM_SHARE = 0.15  # Of the budget, for PyTorch's operators on sizes that were not met.


def tune(
    path: FilePath,
    model: Callable[..., Any],
    examples: Iterable[Any],
    *,
    budget: str | float = "5m",
    options: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> None:
    """Builds a registry at `path` for the layers that `model` meets on `examples`.

    An example is a tensor, a tuple of arguments or a dict of keywords. `options` are those that
    `torch.compile` will get, since freezing changes the layers. PyTorch's times go in a second
    file beside the registry. Calling it again adds to both.
    """
    seconds, registry = budget_seconds(budget), Path(path)
    regtool = shutil.which("regtool", path=sysconfig.get_path("scripts")) or shutil.which("regtool")
    if not regtool:
        raise NotFoundError("tuning needs regtool on the PATH; python/wheel.sh puts it there")
    met = _record(model, examples, inductor_options(None, options))
    if not met:
        raise NothingFitsError("the model ran no convolution or linear layer on an NVIDIA GPU")
    deadline = time.monotonic() + seconds
    place = next(iter(met.values()))
    time_pytorch(registry, place, met, math.inf, quiet)
    kinds = {(form.operation, form.dtype.itemsize, form.allows_tf32) for form, _ in met}
    similar = (
        (form, shape)
        for form, shape in draw_layers()
        if (form.operation, form.dtype.itemsize, form.allows_tf32) in kinds
    )
    time_pytorch(registry, place, similar, _RANDOM_SHARE * seconds, quiet)
    torch.cuda.empty_cache()
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as workload:
        workload.writelines(f"{form.problem(shape)}\n" for form, shape in met)
        workload.flush()
        left = max(deadline - time.monotonic(), seconds / 2)
        command = [regtool, "build", "-o", str(registry), "--workload", workload.name]
        command += ["--backend", "cuda", "--device", _describe(place).name, f"--budget={left:.1f}s"]
        build = subprocess.run(command, capture_output=quiet, text=True, check=False)
    if build.returncode:
        raise DeviceError(f"regtool build failed with {build.returncode}. {build.stderr or ''}")


def time_pytorch(
    registry: Path, place: Any, layers: Iterable[tuple[Form, Shape]], seconds: float, quiet: bool
) -> None:
    device = _describe(place)
    with torch.cuda.device(-1 if place.index is None else place.index):
        time_operators(baseline_path(registry), place, device, layers, seconds, quiet)


def _describe(place: Any) -> Device:
    return Device(*_core.cuda_device(_targets.gpu_of(place) or 0))


def _record(
    model: Callable[..., Any], examples: Iterable[Any], patches: dict[str, Any]
) -> dict[tuple[Form, Shape], Any]:
    """Runs the model with PyTorch's operators, and gives each layer and size with its device."""
    met: dict[tuple[Form, Shape], Any] = {}

    def place(match: Match, row: Row) -> Placement:
        device = value_of(match.source).device
        if _targets.gpu_of(device) is None:
            raise NotFoundError
        number = add_layer(match.form, lambda form, shape: met.setdefault((form, shape), device))
        return Placement(RUN_BY_PYTORCH, number)

    patches = {name: value for name, value in patches.items() if not name.startswith("planreg.")}
    patches["triton.cudagraphs"] = False  # A replay would tell nobody.
    recorder = torch.compile(
        model, backend=lambda module, inputs: compile_graph(module, inputs, patches, place)[0]
    )
    with torch.no_grad():
        for example in examples:
            if isinstance(example, Mapping):
                recorder(**example)
            else:
                recorder(*example if isinstance(example, tuple) else [example])
    return met
