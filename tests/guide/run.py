#!/usr/bin/env python3
"""Runs the commands of the guide's pages, in order, and compares their output with the pages'.

A `console` block holds commands after `$ `, each followed by what it prints on standard output.
There, `...` stands for any text. A block marked `file=NAME` is saved under that name first.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(?P<info>[^\n]*)\n(?P<body>.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (?P<command>(?:.*\\\n)*.*)\n(?P<output>(?:(?!\$ ).*\n)*)", re.MULTILINE)


def matches(expected: str, printed: str) -> bool:
    """Columns move with the width of their values, so runs of white space count alike."""
    pattern = ".*".join(re.escape(part.strip()) for part in " ".join(expected.split()).split("..."))
    return re.fullmatch(pattern, " ".join(printed.split())) is not None


def run(command: str, expected: str, folder: Path) -> bool:
    path = f"{CHECKOUT}/build/bin{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", command],
        cwd=folder,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    if result.returncode == 0 and matches(expected, result.stdout):
        return True
    print(f"$ {command}\nThe guide says:\n{expected}It exited with {result.returncode} after:")
    print(result.stdout + result.stderr)
    return False


def main() -> int:
    outcomes = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in ("build", "importer", "lib", "tools"):
            (folder / part).symlink_to(CHECKOUT / part)
        for page in sys.argv[1:]:
            for block in BLOCK.finditer(Path(page).read_text()):
                if file := re.search(r"file=(\S+)", block["info"]):
                    (folder / file[1]).write_text(block["body"])
                elif block["info"] == "console":
                    steps = COMMAND.finditer(block["body"])
                    outcomes += [run(step["command"], step["output"], folder) for step in steps]
    print(f"guide: {outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return 0 if outcomes and all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
