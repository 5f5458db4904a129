"""python -m planreg.triton: tunes or serves around a program that knows nothing of planreg."""

from __future__ import annotations

import argparse
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from planreg._errors import Error
from planreg._lookup import Registry
from planreg._table import budget_seconds, check_cap, say
from planreg._writer import Writer
from planreg.triton._history import publish

_PROGRAM_HELP = """PROGRAM is a script, -m MODULE or any command, with its arguments. Every Python
process that it starts takes part."""


def _parse(words: list[str]) -> tuple[dict[str, Any], list[str]]:
    """Splits planreg's own arguments from the program's, which may be spelled alike."""
    parser = argparse.ArgumentParser("python -m planreg.triton", description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    tune, serve = (
        actions.add_parser(
            name,
            help=text,
            usage=f"python -m planreg.triton {name} FILE [options] PROGRAM...",
            description=_PROGRAM_HELP,
            allow_abbrev=False,
        )
        for name, text in [("tune", "time its kernels"), ("serve", "pick from a file")]
    )
    for action in tune, serve:
        action.add_argument("path", metavar="FILE", help="the registry")
    tune.add_argument("--budget", metavar="TIME", help="for each process, such as 90s or 2m")
    tune.add_argument("--max-configs", type=int, metavar="N", help="keep at most N for a kernel")
    tune.add_argument("--cold-cache", action="store_true", help="flush the cache before each run")
    tune.add_argument("--quiet", action="store_true", help="print no progress or summary")
    serve.add_argument("--strict", action="store_true", help="fail on a launch that was not tuned")
    serve.add_argument("--compile-ahead", action="store_true", help="compile at the first launch")
    serve.add_argument("--miss-log", metavar="LOG", help="append the shapes that were not tuned")

    end = plain_words = 0
    while end < len(words) and words[end] not in ("--", "-m", "-c"):
        if not words[end].startswith("-"):
            if plain_words == 2:
                break
            plain_words += 1
        end += 2 if words[end] in ("--budget", "--max-configs", "--miss-log") else 1
    options = vars(parser.parse_args(words[:end]))
    command = words[end + 1 :] if words[end : end + 1] == ["--"] else words[end:]
    if not command:
        parser.error("name a script, -m MODULE or a command to run")
    if command[0] in ("-m", "-c") or command[0].endswith(".py"):
        command.insert(0, sys.executable)
    return options, command


def _run(options: dict[str, Any], command: list[str]) -> int:
    for name in "path", "miss_log":
        if options.get(name):
            options[name] = str(Path(options[name]).absolute())
    path = Path(options["path"])
    startup = str(Path(__file__).with_name("_startup"))
    environment = os.environ | {
        "PLANREG_TRITON": json.dumps(options),
        "PYTHONPATH": os.pathsep.join(filter(None, [startup, os.environ.get("PYTHONPATH")])),
    }
    if options["action"] == "serve":
        Registry(path)
        os.execvpe(command[0], command, environment)

    budget_seconds(options["budget"])
    check_cap(options["max_configs"])
    Writer(path).close()
    # The program's processes only keep a journal, so it does not matter how they end.
    program = subprocess.Popen(command, env=environment)
    signal.signal(signal.SIGTERM, lambda number, _: program.send_signal(number))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the program by itself.
    status = program.wait()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    summaries = publish(path)
    if not summaries:
        say("no autotuned kernel was launched")
    for summary in () if options["quiet"] else summaries:
        say(str(summary))
    return 128 - status if status < 0 else status or int(not summaries)


def main() -> int:
    try:
        return _run(*_parse(sys.argv[1:]))
    except (Error, OSError) as error:
        say(str(error))
        return 1


if __name__ == "__main__":
    sys.exit(main())
