"""Compares planreg.triton with Triton's own autotuner on an NVIDIA GPU.

It needs fla-core 0.6.2 and liger-kernel 0.8.7. Each finished part leaves a file in the folder, and
a second run does only what is missing. docs/reference/performance.md gives the method.
"""

from __future__ import annotations

import argparse
import fcntl
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

WORKLOADS = ["delta_rule", "swiglu", "matmul", "attention"]
# Each part's folder of Triton's caches, whether it starts empty, and whether the four workloads run
# at once. Those that do are bound by one core.
PARTS = {
    "stock_cold": ("stock", True, True),
    "stock_warm": ("stock", False, True),
    "tune": ("tuning", True, False),
    "stock_tune": ("tuning", False, False),
    "exhaustive": ("tuning", False, False),
    "serve_cold": ("serving", True, True),
    "serve_warm": ("serving", False, True),
    "serve": ("tuning", False, False),
    "host": ("tuning", False, True),
}


def start_part(folder: Path, part: str, workloads: list[str]) -> list[subprocess.Popen[bytes]]:
    """Each process loads its libraries, and then waits for a line on its standard input."""
    cache_name, starts_empty, _ = PARTS[part]
    processes = []
    for workload in workloads:
        if (folder / f"{workload}.{part}.json").exists():
            continue
        cache = folder / "caches" / f"{workload}.{cache_name}"
        if starts_empty:
            shutil.rmtree(cache, ignore_errors=True)
            cache.mkdir(parents=True)
        elif not cache.exists():
            print(f"{part} of {workload} needs the caches in {cache}", file=sys.stderr)
            continue
        environment = os.environ | {"TRITON_CACHE_DIR": str(cache), "TRITON_CACHE_AUTOTUNING": "1"}
        command = [sys.executable, __file__, str(folder), "--here", part, workload]
        processes.append(subprocess.Popen(command, env=environment, stdin=subprocess.PIPE))
    return processes


def run_parts(folder: Path, parts: list[str], workloads: list[str]) -> bool:
    """Loading takes as long as some parts, so each loads while the one before it runs."""
    started = (start_part(folder, part, workloads) for part in parts)
    following = next(started, [])
    for part in parts:
        start = time.monotonic()
        processes, following = following, next(started, [])
        with ThreadPoolExecutor(len(workloads)) as pool:
            pool.map(lambda process: process.communicate(b"\n"), processes)
        print(f"{part}: {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)
    return all((folder / f"{one}.{part}.json").exists() for one in workloads for part in parts)


def measure_here(folder: Path, part: str, workload: str) -> None:
    from parts import Parts

    parts = Parts(folder, workload)
    input()
    with (folder / "gpu.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH if PARTS[part][2] else fcntl.LOCK_EX)
        figures = getattr(parts, part)()
    unfinished = folder / f"{workload}.unfinished"
    unfinished.write_text(json.dumps(figures))
    unfinished.replace(folder / f"{workload}.{part}.json")


def pick_shares(parts: dict[str, Any]) -> list[float]:
    """For each shape, the best configurations' time over that of the picks."""
    return [
        sum(min(times.values()) for times in launches)
        / sum(times[pick] for times, pick in zip(launches, picks, strict=True))
        for launches, picks in zip(
            parts["exhaustive"]["times_ns"], parts["serve"]["picks"], strict=True
        )
    ]


def speedups(parts: dict[str, Any], clock: str) -> str:
    ours = parts["serve"]["time_ns"][clock]
    ratios = [
        geometric_mean(old / new for old, new in zip(times[clock], ours, strict=True))
        for times in parts["serve"]["stock_time_ns"]
    ]
    return f"{geometric_mean(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"


def most_added_us(parts: dict[str, Any], name: str) -> str:
    stock = parts["host"]["stock_seen_us"]
    return f"{max(time_us - stock[kernel] for kernel, time_us in parts['host'][name].items()):+.1f}"


def host_us(parts: dict[str, Any], name: str) -> str:
    times = parts["host"][name].values()
    return " to ".join(dict.fromkeys([f"{min(times):.1f}", f"{max(times):.1f}"]))


ROWS: dict[str, Any] = {
    "Picks, % of the best (worst)": lambda p: (
        f"{100 * geometric_mean(pick_shares(p)):.1f} ({100 * min(pick_shares(p)):.1f})"
    ),
    "Largest relative difference": lambda p: f"{max(p['serve']['errors']):.1e}",
    "Speed over Triton's picks, GPU alone": lambda p: speedups(p, "gpu"),
    "Speed over Triton's picks, in a loop": lambda p: speedups(p, "loop"),
    "First call, cold: Triton, s": lambda p: f"{p['stock_cold']['first_call_s']:.1f}",
    "First call, cold: planreg, s": lambda p: f"{p['serve_cold']['first_call_s']:.1f}",
    "First call, warm: Triton, s": lambda p: f"{p['stock_warm']['first_call_s']:.2f}",
    "First call, warm: planreg, s": lambda p: f"{p['serve_warm']['first_call_s']:.2f}",
    "Compilations after compiling ahead": lambda p: len(p["host"]["compiled"]),
    "Worst later call without, s (over 0.1 s)": lambda p: (
        f"{p['serve_cold']['worst_call_s']:.1f} ({p['serve_cold']['slow_calls']})"
    ),
    "Host, seen shape: Triton, us": lambda p: host_us(p, "stock_seen_us"),
    "Host, seen shape: planreg, us": lambda p: host_us(p, "seen_us"),
    "Host, seen shape: most over Triton's, us": lambda p: most_added_us(p, "seen_us"),
    "Host, new shape: most over Triton's, us": lambda p: most_added_us(p, "new_us"),
    "Tuning: Triton, without compiling, s": lambda p: (
        f"{32 * mean(p['stock_tune']['tuning_s']):.0f}"
    ),
    "Tuning: planreg, s": lambda p: f"{p['tune']['tuning_s']:.0f}",
}


def print_report(folder: Path, workloads: list[str]) -> None:
    columns = [
        {path.name.split(".")[1]: json.loads(path.read_text()) for path in paths}
        for paths in (folder.glob(f"{workload}.*.json") for workload in workloads)
    ]

    def cell(row: str, parts: dict[str, Any]) -> str:
        try:
            return str(ROWS[row](parts))
        except KeyError:
            return ""

    print(f"| | {' | '.join(workloads)} |\n|---|{'--:|' * len(workloads)}")
    for row in ROWS:
        print(f"| {row} | {' | '.join(cell(row, parts) for parts in columns)} |")
    tunings = [parts["tune"] for parts in columns if "tune" in parts]
    print(*{f"\n{one['device']}, Triton {one['triton']}" for one in tunings})
    print(*(summary for one in tunings for summary in one["summaries"]), sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for results, registries and Triton's caches")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--here", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    folder = options.folder.absolute()
    if options.here:
        measure_here(folder, *options.here)
        return 0
    folder.mkdir(parents=True, exist_ok=True)
    passed = run_parts(folder, options.parts, options.workloads)
    print_report(folder, options.workloads)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
