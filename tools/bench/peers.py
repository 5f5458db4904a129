#!/usr/bin/env python3
"""Times a registry's picks beside cuDNN, cuBLAS and CLBlast, on the same NVIDIA card.

docs/internals/peers.md gives the method.
"""

import argparse
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from peer import report
from peer.programs import ProgramError, run_json_lines, time_clblast
from peer.shapes import UnsupportedError, make_case

PROBLEM_OPTIONS = ("op", "dir", "dt", "mb")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("registry")
    parser.add_argument("problem", nargs="?", help="an operation, then benchdnn's syntax")
    parser.add_argument("--workload", action="append", default=[], metavar="FILE")
    for name in PROBLEM_OPTIONS:
        parser.add_argument(f"--{name}", help="as regtool takes it")
    built_regtool = Path(__file__).resolve().parents[2] / "build/bin/regtool"
    parser.add_argument("--regtool", default=str(built_regtool), metavar="PATH")
    parser.add_argument("--backend", help="the API that planreg runs on, as regtool takes it")
    parser.add_argument("--clblast", metavar="PATH", help="clblast_bench, to time CLBlast too")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    return parser.parse_intermixed_args()


def problem_arguments(arguments: argparse.Namespace) -> list[str]:
    words = [arguments.problem] if arguments.problem else []
    for path in arguments.workload:
        words += ["--workload", path]
    for name in PROBLEM_OPTIONS:
        if value := getattr(arguments, name):
            words += [f"--{name}", value]
    return words


def comparable_rows(problems: list[dict[str, Any]], runs: list[dict[str, Any]]) -> list[report.Row]:
    if len(runs) != len(problems):
        raise ProgramError(f"regtool ran {len(runs)} of {len(problems)} problems")
    rows = []
    for problem, run in zip(problems, runs, strict=True):
        try:
            if not run.get("time_ns"):
                raise UnsupportedError(run.get("reason", "planreg did not run it"))
            case = make_case(problem)
        except UnsupportedError as reason:
            print(f"left out: {problem['problem']}: {reason}", file=sys.stderr)
            continue
        rows.append(report.Row(case, problem, run))
    return rows


def compare(arguments: argparse.Namespace) -> bool:
    """Prints the comparison, and says whether it covers every problem."""
    selection = [*problem_arguments(arguments), "--json"]
    problems = run_json_lines([arguments.regtool, "problem", *selection])
    with ThreadPoolExecutor(1) as pool:
        command = [arguments.regtool, "run", arguments.registry, *selection]
        # As in the peers' graphs, the host's time for a launch does not count.
        command += ["--device", "gpu", "--replayed"]
        command += ["--backend", arguments.backend] if arguments.backend else []
        runs = pool.submit(run_json_lines, command)
        # Importing PyTorch takes seconds, and leaves the card to regtool.
        from peer import cuda

        rows = comparable_rows(problems, runs.result())

    cases = list(dict.fromkeys(row.case for row in rows))
    timings = time_clblast(arguments.clblast, cases) if arguments.clblast else []
    machine = cuda.describe_machine(cases)
    timings += cuda.time_cases(cases)
    for row in rows:
        row.timings = [timing for timing in timings if timing.case == row.case]
        if not row.timings:
            print(f"left out: {row.problem['problem']}: no peer ran it", file=sys.stderr)

    timed = [row for row in rows if row.timings]
    if arguments.json:
        for record in report.records(machine, timed):
            print(json.dumps(record))
    else:
        print(report.tables(machine, timed))
    return len(timed) == len(problems)


def main() -> int:
    arguments = parse_arguments()
    try:
        return 0 if compare(arguments) else 1
    except (ProgramError, OSError, ImportError) as error:
        print(f"peers.py: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
