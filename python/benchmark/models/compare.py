"""Compares the planreg backend with torch.compile's own on whole networks, on an NVIDIA GPU.

It needs torchvision and transformers. Each finished case leaves a file in the folder, and a second
run does only what is missing. docs/reference/torch.md gives the method.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

NETWORKS = ["resnet50", "mobilenet_v2", "convnext_tiny", "unet", "bert_base"]
PARTS = ["stream", "first", "f16", "plain", "f32", "tf32"]


def cases_of(part: str, networks: list[str], batches: list[int]) -> list[str]:
    """A case's name is its part, network and batch, and its side if it has only one."""
    if part == "stream":
        sides = ["planreg", "pytorch", "pytorch_benchmark", "eager"]
        return [f"stream.resnet50.1.{side}" for side in sides]
    if part == "first":
        return [f"first.{net}.8.{side}" for net in networks for side in ("planreg", "pytorch")]
    chosen = [network for network in networks if "f32" not in part or network != "bert_base"]
    return [f"{part}.{network}.{batch}" for batch in batches for network in chosen]


def run_case(folder: Path, case: str, deadline: float) -> None:
    if (folder / f"{case}.json").exists() or time.monotonic() > deadline:
        return
    with tempfile.TemporaryDirectory() as empty, (folder / f"{case}.log").open("w") as log:
        # Whether a program was compiled already shows in these two parts.
        caches = empty if case.startswith(("first", "stream")) else str(folder / "caches")
        names = "XDG_CACHE_HOME", "CUDA_CACHE_PATH", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"
        environment = os.environ | {name: f"{caches}/{name.lower()}" for name in names}
        if not case.startswith("first"):
            environment |= {"TORCHINDUCTOR_COMPILE_THREADS": "1", "OMP_NUM_THREADS": "1"}
        command = [sys.executable, __file__, str(folder), "--here", case]
        status = subprocess.call(command, env=environment, stdout=log, stderr=log)
    print(f"{case}: {f'failed, see {log.name}' if status else 'done'}", file=sys.stderr, flush=True)


def measure_here(folder: Path, name: str) -> None:
    import torch
    from cases import Case

    part, network, batch, *side = name.split(".")
    case = Case(folder, network, int(batch), "f16" if side else part)
    figures = {"first": case.first_result, "stream": case.stream}[part](*side) if side else None
    figures = {"card": torch.cuda.get_device_name(), **(figures or case.speed())}
    unfinished = folder / f"{name}.unfinished"
    unfinished.write_text(json.dumps(figures, indent=1))
    unfinished.replace(folder / f"{name}.json")


def summarize(folder: Path) -> None:
    results = {path.stem: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}
    print(", ".join(sorted({figures["card"] for figures in results.values()})))
    print(f"{'':24} PyTorch ms  planreg ms  speedup  error ratio")
    for part in PARTS[2:]:
        speedups = []
        for name in filter(results.__contains__, cases_of(part, NETWORKS, list(range(1, 257)))):
            ms, error = results[name]["ms"], results[name]["error"]
            speedups.append(ms["pytorch"] / ms["planreg"])
            print(
                f"{name:24} {ms['pytorch']:10.3f}  {ms['planreg']:10.3f}  {speedups[-1]:7.2f}"
                f"  {error['planreg'] / error['pytorch']:11.2f}  {results[name]['layers'][-1]}"
            )
        if speedups:
            print(f"{part}: mean {geometric_mean(speedups):.2f}, lowest {min(speedups):.2f}")
    for name, figures in results.items():
        if "seconds" in figures:
            print(name, *(f"{key} {value:.3g}" for key, value in figures.items() if key != "card"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the results")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 8, 32])
    jobs = max(len(os.sched_getaffinity(0)) - 1, 1)
    parser.add_argument("--jobs", type=int, default=jobs, help="cases that compile at once")
    parser.add_argument("--seconds", type=float, default=1e9, help="start no case after this")
    parser.add_argument("--here", metavar="CASE", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    if arguments.here:
        measure_here(folder, arguments.here)
        return
    deadline = time.monotonic() + arguments.seconds
    failures = 0
    for part in arguments.parts:
        cases = cases_of(part, arguments.networks, arguments.batches)
        # A first result compiles on many cores, so only its two sides run together.
        count = min(arguments.jobs, 2) if part == "first" else arguments.jobs
        with ThreadPoolExecutor(count) as pool:
            for start in range(0, len(cases), count):
                wave = cases[start : start + count]
                list(pool.map(lambda case: run_case(folder, case, deadline), wave))
        failures += sum(not (folder / f"{case}.json").exists() for case in cases)
    summarize(folder)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
