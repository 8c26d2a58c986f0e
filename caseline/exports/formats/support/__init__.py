"""Code that runs inside the eval tools. Caseline copies it into exports, and never imports it."""

import ast
import functools
from importlib import resources

_CHECKS = ("values", "options", "patterns", "replies", "verdicts")
_HEADER = '"""Grades the cases beside it. Caseline rewrites this file with each export, so edit the runner instead."""'


@functools.cache
def bundle(adapter: str) -> str:
    """One Python file that needs no Caseline: the checks of `caseline.grade`, and a tool's adapter from here."""
    modules = [resources.files("caseline.model.checks") / f"{name}.py" for name in _CHECKS]
    modules.append(resources.files(__name__) / f"{adapter}.py")
    imports: dict[str, None] = {}
    bodies = []
    for module in modules:
        source = module.read_text(encoding="utf-8")
        statements = [node for node in ast.parse(source).body if isinstance(node, ast.Import | ast.ImportFrom)]
        imports |= dict.fromkeys(line for line in map(ast.unparse, statements) if not line.startswith("from caseline"))
        bodies.append("\n".join(source.split("\n")[statements[-1].end_lineno :]).strip())
    return "\n\n\n".join([_HEADER + "\n\n" + "\n".join(imports), *bodies]) + "\n"
