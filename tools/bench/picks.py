#!/usr/bin/env python3
"""Scores planreg's picks on a folder of timing tables, after training on their first shapes.

The folder holds NAME_train.csv and NAME_test.csv for each kernel, with every configuration timed on
every shape. docs/internals/models.md gives the method and the figures.
"""

import argparse
import csv
import json
import random
import re
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, mean

Row = dict[str, str]
Shape = list[Row]  # One row for each configuration.
RULES = ["registry", "nearest_shape", "fixed_order"]


@dataclass
class Table:
    name: str
    keys: list[str]
    shapes: list[Shape]

    @staticmethod
    def read(path: Path, first_parameter: str) -> "Table":
        with path.open(newline="", encoding="utf-8-sig") as file:
            reader = csv.DictReader(file)
            rows = list(reader)
            columns = list(reader.fieldnames or [])
        starts = [i for i, name in enumerate(columns) if re.fullmatch(first_parameter, name)]
        if not starts or starts[0] == 0:
            sys.exit(f"{path}: expected keys, and then a column that matches {first_parameter}")
        keys = columns[: starts[0]]
        shapes: dict[tuple[str, ...], Shape] = {}
        for row in rows:
            shapes.setdefault(tuple(row[key] for key in keys), []).append(row)
        return Table(path.stem.rpartition("_")[0], keys, list(shapes.values()))


class Trial:
    """Fits and scores registries of one table, in a scratch folder."""

    def __init__(self, table: Table, arguments: argparse.Namespace, folder: Path) -> None:
        self.table = table
        self.arguments = arguments
        self.registry = folder / "registry"
        self.csv = folder / "table.csv"
        self.table_options = ["--operation", table.name, "--keys", ",".join(table.keys)]

    def regtool(self, *words: str | Path) -> str:
        done = subprocess.run(
            [self.arguments.regtool, *words], capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            sys.exit(f"regtool {words[0]} failed on {self.table.name}: {done.stderr}")
        return done.stdout

    def write(self, rows: list[Row]) -> Path:
        left_out = ["programs"] if self.arguments.no_programs else []
        columns = [name for name in rows[0] if name not in left_out]
        with self.csv.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(rows)
        return self.csv

    def fit(self, rows: list[Row]) -> float:
        """Returns the seconds of processor time that the import took."""
        self.registry.unlink(missing_ok=True)
        device = ["--device", "gpu"]
        if self.arguments.compute_units:
            device += ["--compute-units", str(self.arguments.compute_units)]
        path = self.write(rows)
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        self.regtool("import-timings", "-o", self.registry, *device, *self.table_options, path)
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before

    def score(self, shapes: list[Shape]) -> list[float]:
        """Returns the share of the best speed for each of RULES."""
        path = self.write([row for shape in shapes for row in shape])
        card = self.regtool("eval", self.registry, "--json", "--timings", path, *self.table_options)
        return [float(json.loads(card)[rule]["geometric_mean"]) for rule in RULES]

    def advised(self, shape: Shape) -> list[Row]:
        sizes = " ".join(f"{key}={shape[0][key]}" for key in self.table.keys)
        problem = f"{self.table.name} {sizes}"
        answer = json.loads(self.regtool("query", self.registry, problem, "--advise", "--json"))
        return [
            row
            for kernel in answer["advice"]["worth_timing"]
            for row in shape
            if all(row[name] == str(value) for name, value in kernel["parameters"].items())
        ]

    def follow_advice(self, shapes: list[Shape]) -> list[Row]:
        """Times three shapes in full, the rest as advised four at a time, and then all again."""
        rows = [row for shape in shapes[:3] for row in shape]
        for batch in [*(shapes[i : i + 4] for i in range(3, len(shapes), 4)), shapes[3:]]:
            self.fit(rows)
            rows += [row for shape in batch for row in self.advised(shape)]
        return rows

    def run(self, training: list[Shape], scored: list[Shape]) -> tuple[list[float], float, float]:
        """Gives the scores, the share of rows used, and the fit's time."""
        all_rows = [row for shape in training for row in shape]
        if self.arguments.advised:
            rows = self.follow_advice(training)
        else:
            rows = random.Random(1).sample(all_rows, round(self.arguments.keep * len(all_rows)))
        seconds = self.fit(rows)
        return self.score(scored), len(rows) / len(all_rows), seconds


def folds_of(shapes: list[Shape], count: int) -> list[tuple[list[Shape], list[Shape]]]:
    """Up to four runs of `count` shapes, each with the rest. A short table holds out a quarter."""
    if len(shapes) >= 2 * count:
        starts = range(0, min(len(shapes) - count, 3 * count) + 1, count)
        return [(shapes[i : i + count], shapes[:i] + shapes[i + count :]) for i in starts]
    return [
        ([shape for i, shape in enumerate(shapes) if i % 4 != fold][:count], shapes[fold::4])
        for fold in range(4)
    ]


def means_of(scores: Iterable[list[float]]) -> list[float]:
    return [geometric_mean(shares) for shares in zip(*scores, strict=True)]


def cells_of(score: list[float]) -> str:
    return "".join(f"{share:>15.2%}" for share in score)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("folder", type=Path)
    add("--shapes", type=int, nargs="+", default=[16, 64], help="how many to train on")
    add("--cross-validate", action="store_true", help="score on other training shapes")
    add("--compute-units", type=int, help="tell the fit how many the device has")
    add("--no-programs", action="store_true", help="hide the programs column")
    rows = parser.add_mutually_exclusive_group()
    rows.add_argument("--keep", type=float, default=1, help="train on this share of the rows")
    rows.add_argument("--advised", action="store_true", help="train on the rows that are advised")
    add("--first-parameter", default="B[A-Z].*", help="a pattern for the column after the keys")
    built_regtool = Path(__file__).resolve().parents[2] / "build/bin/regtool"
    add("--regtool", default=str(built_regtool), metavar="PATH")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    paths = sorted(arguments.folder.glob("*_train.csv"))
    if not paths:
        sys.exit(f"{arguments.folder} has no NAME_train.csv")
    rules = "".join(f"{rule:>15}" for rule in RULES)
    print(f"{'table':<20}{'shapes':>8}{rules}{'rows used':>11}{'fit':>9}")
    for count in arguments.shapes:
        shares = []
        for path in paths:
            table = Table.read(path, arguments.first_parameter)
            if arguments.cross_validate:
                folds = folds_of(table.shapes, count)
            else:
                test = Table.read(path.with_stem(f"{table.name}_test"), arguments.first_parameter)
                folds = [(table.shapes[:count], test.shapes)]
            with tempfile.TemporaryDirectory() as folder:
                trial = Trial(table, arguments, Path(folder))
                picks, used, seconds = zip(*(trial.run(*fold) for fold in folds), strict=True)
            shares.append(means_of(picks))
            print(
                f"{table.name:<20}{len(folds[0][0]):>8}{cells_of(shares[-1])}{mean(used):>11.0%}"
                f"{max(seconds):>7.2f} s",
                flush=True,
            )
        print(f"{'geometric mean':<20}{count:>8}{cells_of(means_of(shares))}")


if __name__ == "__main__":
    main()
