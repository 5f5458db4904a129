"""Turns timings into ratios, geometric means and tables."""

import statistics
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any

from peer.shapes import Case, Timing

Record = dict[str, Any]


@dataclass(frozen=True)
class Machine:
    device: str
    versions: str
    bytes_per_ns: float
    operations_per_ns: dict[str, float]  # By Case.arithmetic.


@dataclass
class Row:
    case: Case
    problem: Record  # From `regtool problem --json`.
    run: Record  # From `regtool run --json`.
    timings: list[Timing] = field(default_factory=list)


def compare_row(machine: Machine, row: Row, library: str) -> Record:
    timings = [timing for timing in row.timings if timing.library == library]
    best = min(timings, key=lambda timing: timing.time_ns)
    roofline_ns = max(
        row.problem["operations"] / machine.operations_per_ns[row.case.arithmetic],
        row.problem["bytes"] / machine.bytes_per_ns,
    )
    return {
        "problem": row.problem["problem"],
        "group": row.case.group,
        "count": row.problem["count"],
        "kernel": row.run["kernel"],
        "time_ns": row.run["time_ns"],
        "first_call_ns": row.run["first_call_ns"],
        "roofline_share": roofline_ns / row.run["time_ns"],
        "peer": library,
        "peer_setting": best.setting,
        "peer_time_ns": best.time_ns,
        "peer_first_call_ns": next((t.first_call_ns for t in timings if t.first_call_ns), None),
        "peer_settings_ns": {timing.setting: round(timing.time_ns) for timing in timings},
        "speedup": best.time_ns / row.run["time_ns"],
    }


def compare_rows(machine: Machine, rows: list[Row]) -> list[Record]:
    return [
        compare_row(machine, row, library)
        for row in rows
        for library in dict.fromkeys(timing.library for timing in row.timings)
    ]


def summarise(comparisons: list[Record]) -> list[Record]:
    groups: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for comparison in comparisons:
        groups[comparison["group"], comparison["peer"]].append(comparison)

    def median(members: list[Record], key: str) -> float | None:
        known = [member[key] for member in members if member[key]]
        return statistics.median(known) if known else None

    return [
        {
            "group": group,
            "peer": peer,
            "problems": len(members),
            "speedup": statistics.geometric_mean(m["speedup"] for m in members),
            "lowest_speedup": min(m["speedup"] for m in members),
            "roofline_share": statistics.geometric_mean(m["roofline_share"] for m in members),
            "first_call_ns": median(members, "first_call_ns"),
            "peer_first_call_ns": median(members, "peer_first_call_ns"),
        }
        for (group, peer), members in groups.items()
    ]


def records(machine: Machine, rows: list[Row]) -> list[Record]:
    """The machine, then each problem against each peer, then each group."""
    comparisons = compare_rows(machine, rows)
    return [asdict(machine), *comparisons, *summarise(comparisons)]


# Heading, key, and for a number its divisor and format.
Column = tuple[str, str, float, str]

PROBLEM_COLUMNS: list[Column] = [
    ("planreg µs", "time_ns", 1e3, ".1f"),
    ("peer µs", "peer_time_ns", 1e3, ".1f"),
    ("speedup", "speedup", 1, ".2f"),
    ("roofline", "roofline_share", 1, ".0%"),
    ("peer", "peer", 0, ""),
    ("best setting", "peer_setting", 0, ""),
    ("problem", "problem", 0, ""),
    ("kernel", "kernel", 0, ""),
]
GROUP_COLUMNS: list[Column] = [
    ("group", "group", 0, ""),
    ("peer", "peer", 0, ""),
    ("problems", "problems", 1, ".0f"),
    ("speedup", "speedup", 1, ".2f"),
    ("lowest", "lowest_speedup", 1, ".2f"),
    ("roofline", "roofline_share", 1, ".0%"),
    ("first call ms", "first_call_ns", 1e6, ".1f"),
    ("peer's first call ms", "peer_first_call_ns", 1e6, ".1f"),
]


def cell_text(value: Any, divisor: float, form: str) -> str:
    if value is None:
        return "-"
    return format(value / divisor, form) if form else str(value)


def table(columns: list[Column], lines: list[Record]) -> str:
    aligned = []
    for heading, key, divisor, form in columns:
        cells = [heading, *(cell_text(line[key], divisor, form) for line in lines)]
        width = max(map(len, cells))
        aligned.append([cell.rjust(width) if form else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*aligned, strict=True))


def tables(machine: Machine, rows: list[Row]) -> str:
    comparisons = compare_rows(machine, rows)
    ceilings = [f"{machine.bytes_per_ns:.0f} GB/s"]
    ceilings += [f"{t} {rate / 1e3:.1f} TFLOP/s" for t, rate in machine.operations_per_ns.items()]
    return "\n\n".join(
        [
            f"{machine.device}; {machine.versions}\nRoofline: {', '.join(ceilings)}",
            table(PROBLEM_COLUMNS, comparisons),
            "Geometric means; a speedup above 1 means that planreg is faster.",
            table(GROUP_COLUMNS, summarise(comparisons)),
        ]
    )
