"""Hashes of code that do not depend on comments, layout, line numbers or Python's version."""

from __future__ import annotations

import ast
import hashlib
import inspect
import re
import textwrap
from types import ModuleType
from typing import Any


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def outline(node: object) -> object:
    """A syntax tree as lists."""
    if isinstance(node, list):
        return [outline(one) for one in node]
    if isinstance(node, ast.JoinedStr):  # Versions of Python parse these differently.
        return "f-string"
    if isinstance(node, ast.AST):
        fields = [(name, one) for name, one in ast.iter_fields(node) if one not in (None, [])]
        return [type(node).__name__, *((name, outline(one)) for name, one in fields)]
    return node


def stable_text(value: Any) -> str:
    """Text for a compile-time value that is the same in every process."""
    if is_jit_function(value) or inspect.isfunction(value) or inspect.isclass(value):
        return str(value.__name__)
    if isinstance(value, tuple | list):
        return f"({' '.join(map(stable_text, value))})"
    if is_constexpr(value):
        return stable_text(value.value)
    return re.sub(r" at 0x[0-9a-f]+", "", str(value))


def is_constexpr(value: object) -> bool:
    return type(value).__name__ == "constexpr"


def is_jit_function(value: Any) -> bool:
    return type(value).__module__.startswith("triton.") and inspect.isfunction(
        getattr(value, "fn", None)
    )


def kernel_digest(jit_function: Any) -> str:
    """Covers the functions that it calls and the constants that it reads, but not Triton's own."""
    parts: list[object] = []
    pending, seen = [jit_function], {jit_function.fn}
    while pending:
        function = pending.pop()
        source = getattr(function, "src", None) or inspect.getsource(function.fn)
        tree = ast.parse(textwrap.dedent(source)).body[0]
        assert isinstance(tree, ast.FunctionDef)
        tree.decorator_list = []
        parts.append(outline(tree))
        code = function.fn.__code__
        scope = function.fn.__globals__ | dict(inspect.getclosurevars(function.fn).nonlocals)
        for name in (*code.co_varnames, *code.co_cellvars):
            scope.pop(name, None)
        for node in ast.walk(tree):
            value = _resolve(node, scope)
            if is_constexpr(value) or isinstance(value, int | float | str):
                parts.append(stable_text(value))
            elif is_jit_function(value) and value.fn not in seen:
                seen.add(value.fn)
                if not value.fn.__module__.startswith("triton."):
                    pending.append(value)
    return digest(parts)


def _resolve(node: ast.AST, scope: dict[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        return scope.get(node.id)
    if isinstance(node, ast.Attribute):
        owner = _resolve(node.value, scope)
        return getattr(owner, node.attr, None) if isinstance(owner, ModuleType) else None
    return None
