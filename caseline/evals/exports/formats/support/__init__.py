"""Code that runs inside the eval tools. Caseline copies it into exports, and never imports it."""

import ast
import functools
import importlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from importlib import resources

_TWINS = ("values", "conclusions", "amounts", "maths", "mentions", "options", "answers", "replies")
_CHECKS = (*_TWINS, "patterns", "verdicts", "prompts")
_PURPOSE = "Grades the cases beside it. Caseline rewrites this file with each export, so edit the runner instead."


def for_python(adapter: str, labels: Sequence[str]) -> str:
    """One Python file that needs no Caseline: the checks of `caseline.grade`, and a tool's adapter from here."""
    return f"{_python(adapter)}\n\nLABELS += {list(labels)!a}\n"


def for_first_line(labels: Mapping[str, Sequence[str]]) -> str:
    """JavaScript that defines `caseline` for the assertions of a file. `labels` has each list under its key."""
    return f"{_javascript('for_promptfoo')}\nObject.assign(caseline.labels, {as_javascript(labels)});"


def for_config(labels: Mapping[str, Sequence[str]], instructions: Mapping[str, str]) -> str:
    """The same as a module, with the hook that an export's config names."""
    settings = f"const INSTRUCTIONS = {as_javascript(instructions)};"
    return "\n".join([f"// {_PURPOSE}", for_first_line(labels), settings, _source("promptfoo_hooks.js")])


def only_labels(code: str, stays: Callable[[str], bool]) -> str:
    """Code that this module has written, with only the labels that stay."""

    def in_python(listed: re.Match[str]) -> str:
        return ascii(list(filter(stays, ast.literal_eval(listed[0]))))

    def in_javascript(by_key: re.Match[str]) -> str:
        return as_javascript({key: list(filter(stays, labels)) for key, labels in json.loads(by_key[0]).items()})

    def in_instructions(by_form: re.Match[str]) -> str:
        def kept(text: str) -> str:
            return "\n".join(line for line in text.split("\n") if not line.startswith("- ") or stays(line[2:]))

        return as_javascript({form: kept(text) for form, text in json.loads(by_form[0]).items()})

    code = re.sub(r"(?m)(?<=^LABELS \+= ).*", in_python, code)
    code = re.sub(r"(?m)(?<=^Object\.assign\(caseline\.labels, ).*(?=\);$)", in_javascript, code)
    return re.sub(r"(?m)(?<=^const INSTRUCTIONS = ).*(?=;$)", in_instructions, code)


def as_javascript(value: object) -> str:
    """JSON text, which is JavaScript too, with nothing in it that Promptfoo would take for a template."""
    text = json.dumps(value, ensure_ascii=False).replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")
    return re.sub(r"\{(?=[{%#])|#(?=\})", lambda sign: f"\\u{ord(sign[0]):04x}", text)


@functools.cache
def _python(adapter: str) -> str:
    checks = resources.files("caseline.core.model.checks")
    sources = [(checks / f"{name}.py").read_text(encoding="utf-8") for name in _CHECKS]
    imports: dict[str, None] = {}
    bodies = []
    for source in (*sources, _source(f"{adapter}.py")):
        statements = [node for node in ast.parse(source).body if isinstance(node, ast.Import | ast.ImportFrom)]
        imports |= dict.fromkeys(line for line in map(ast.unparse, statements) if not line.startswith("from caseline"))
        bodies.append("\n".join(source.split("\n")[statements[-1].end_lineno :]).strip())
    return "\n\n\n".join([f'"""{_PURPOSE}"""\n\n' + "\n".join(imports), *bodies]) + "\n"


@functools.cache
def _javascript(adapter: str) -> str:
    """The twins of the checks, after those of the checks' constants that they use."""
    lines = (line.strip() for name in (*_TWINS, adapter) for line in _source(f"{name}.js").splitlines())
    code = "\n".join(line for line in lines if line and not line.startswith("//"))
    used = set(re.findall(r"\b[A-Z][A-Z_]+\b", code)) - set(re.findall(r"const ([A-Z_]+) =", code))
    constants: dict[str, object] = {}
    for name in _CHECKS:
        members = vars(importlib.import_module(f"caseline.core.model.checks.{name}"))
        constants |= {key.lstrip("_"): value for key, value in members.items() if key.lstrip("_") in used}
    return "\n".join([*(f"const {name} = {_constant(value)};" for name, value in constants.items()), code])


def _constant(value: object) -> str:
    if isinstance(value, re.Pattern):
        flags = "i" * bool(value.flags & re.IGNORECASE) + "s" * bool(value.flags & re.DOTALL)
        source = as_javascript(value.pattern.replace(r"\Z", "$"))
        return f"new RegExp({source}, '{flags}')"
    return f"new Map({as_javascript(list(value.items()))})" if isinstance(value, dict) else as_javascript(value)


def _source(name: str) -> str:
    return (resources.files(__name__) / name).read_text(encoding="utf-8")
