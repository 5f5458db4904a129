"""Runs the project's own programs."""

import json
import subprocess
from typing import Any

from peer.shapes import Case, Product, Timing


class ProgramError(Exception):
    """The comparison cannot be made."""


def run_json_lines(command: list[str]) -> list[dict[str, Any]]:
    """Exit status 1 passes: it means that some problems have no result."""
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode not in (0, 1):
        raise ProgramError(f"{command[0]} ended with status {done.returncode}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def time_clblast(program: str, cases: list[Case]) -> list[Timing]:
    """Times the f32 products among `cases`."""
    jobs = [
        (case, order, f"{shape.batch}x{shape.m}x{shape.n}x{shape.k}:{order}")
        for case in cases
        if isinstance(shape := case.shape, Product) and case.data_type == "f32"
        for order in shape.orders
    ]
    if not jobs:
        return []
    products = dict.fromkeys(product for _, _, product in jobs)
    results = run_json_lines([program, "--device", "gpu", *products])
    return [
        Timing(
            case,
            "CLBlast",
            f"{order} {result['setting']}",
            result["time_ns"],
            result.get("first_call_ns"),
        )
        for case, order, product in jobs
        for result in results
        if result["product"] == product
    ]
