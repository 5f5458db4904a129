"""Starts planreg in a Python process once that has imported Triton.

`python -m planreg.triton` puts this folder on PYTHONPATH, so that it reaches every worker.
"""

import importlib.machinery
import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any


def _start(options: dict[str, Any]) -> None:
    import planreg.triton

    if options.pop("action") == "serve":
        planreg.triton.serve(**options)
    else:
        planreg.triton.tune(**options).start()


class _AfterTriton:
    """A finder that finds nothing itself."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._is_finding = False

    def find_spec(self, name: str, *_: object) -> Any:
        if name != "triton" or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_finding = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_start(module: object) -> None:
                execute(module)
                _start(dict(self._options))

            spec.loader.exec_module = execute_and_start
        return spec


def _run_hidden_sitecustomize() -> None:
    others = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if "PLANREG_TRITON" in os.environ:
    sys.meta_path.insert(0, _AfterTriton(json.loads(os.environ["PLANREG_TRITON"])))
_run_hidden_sitecustomize()
