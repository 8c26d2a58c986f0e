"""The config that runs one file of Promptfoo tests."""

import json
import re
import textwrap

import polars as pl

from caseline.core.model.shape import Shape
from caseline.evals.exports.formats import chat, fields, graded, names, offered, promptfoo_assertions, support
from caseline.evals.exports.formats.base import STAMP, Rename

# Words that mean something else to the template engine, to Promptfoo or to any JavaScript object.
_TAKEN = {
    *("and", "or", "not", "in", "is", "if", "else", "true", "false", "none", "null", "super", "caller"),
    *("env", "range", "cycler", "joiner", "loop", "constructor", "hasOwnProperty", "toString", "toJSON"),
    "caseline_instruction",
}
_CONFIG = """\
# Run with `promptfoo eval -c {name}`, after naming your model in place of `echo`.
# Once you have edited this file, Caseline leaves it alone.
prompts:
  - label: case
    raw: {prompt}
providers: [echo]
tests: {tests}
# Keep this line: it tells `caseline eval import` which version was run.
defaultTest: {stamp}
"""
_SUPPORT = "caseline_support.cjs"
_HOOK = """\
# Keep this line too: it gives the prompt `caseline_instruction`, and keeps a model's thoughts out of its answer.
extensions: [{hook}]
"""
_INSTRUCTION = "{% if caseline_instruction %}\n\n{{caseline_instruction}}{% endif %}"
_ADD_INSTRUCTION = r"""{% if caseline_instruction %}{% set _said = _chat[_chat.length - 1] %}
{% if not _text.length and not _images.length and _said.role == "user" and _said.content is string %}
{% set _text = [_said.content] %}{% set _chat = _chat.slice(0, -1) %}{% endif %}
{% set _text = _text.concat(caseline_instruction) %}{% endif %}"""
_ADD_TEXT = "{{% set _text = _text.concat({label} + {name}) %}}"
_ADD_CHAT = "{{% if {name}[0].role %}}{{% set _chat = _chat.concat({name}) %}}{{% else %}}{text}{{% endif %}}"
_ADD_IMAGE = (
    "{{% if {name} %}}{{% set _images = _images.concat("
    '{{type: "image_url", image_url: {{url: "" + {name}}} }}) %}}{{% endif %}}'
)
_ADD_OPTIONS = '{{% if {name} %}}{{% set _text = _text.concat("" + {name}, {instruction}) %}}{{% endif %}}'
_BEGIN = "{% set _chat = [] %}{% set _text = [] %}{% set _images = [] %}"
_END = r"""{% set _text = _text.join("\n\n") %}
{% set _parts = ([{type: "text", text: _text}] if _text else []).concat(_images) %}
{% set _last = {role: "user", content: _parts if _images.length else _text} %}
{{ (_chat.concat(_last) if _parts.length or not _chat.length else _chat) | dump }}"""


def variables(shape: Shape) -> dict[str, str]:
    """The var that holds each input column."""
    return names.identifiers(shape.inputs, _TAKEN, "column")


def runners(files: list[str], cases: pl.DataFrame, shape: Shape, rename: Rename = str) -> dict[str, str]:
    """One config for each file, since Promptfoo's limit on tests holds for a whole config."""
    cases = graded.prepare(cases, shape)
    instructions = {
        form: text for form, text in cases.select("form", "instruction").unique().sort("form").rows() if text
    }
    prompt = _yaml(_prompt(cases, shape, has_instruction=bool(instructions)))
    stamp = json.dumps(f"file://{rename(STAMP)}")
    configs = {}
    for file, stem in names.file_identifiers(files).items():
        name = f"{stem}.promptfooconfig.yaml"
        configs[name] = _CONFIG.format(name=name, stamp=stamp, prompt=prompt, tests=json.dumps(f"file://{file}"))
    if not cases["graders"].count():
        return configs
    hook = _HOOK.format(hook=json.dumps(f"file://{rename(_SUPPORT)}:beforeAll"))
    script = support.for_config(promptfoo_assertions.labels_by_key(cases), instructions)
    return {name: config + hook for name, config in configs.items()} | {_SUPPORT: script}


def chats(cases: pl.DataFrame, shape: Shape) -> dict[str, pl.Series]:
    """For each key of the question, which cases have a chat under it."""
    keys = offered.question_shape(shape).inputs
    may_hold_chat = cases["input"].str.contains(":[{", literal=True)
    if not may_hold_chat.any():
        return dict.fromkeys(keys, may_hold_chat)
    columns = fields.inputs(cases, shape)
    return {key: chat.is_chat(columns[key]) for key in keys}


def _prompt(cases: pl.DataFrame, shape: Shape, *, has_instruction: bool) -> str:
    """The options follow the question, and the tools are not in the prompt."""
    question, names = offered.question_shape(shape), variables(shape)
    with_chats = {key for key, is_chat in chats(cases, shape).items() if is_chat.any()}
    options = names[shape.choices] if shape.choices else None
    choosing = cases["choosing"][0]
    if with_chats or shape.images:
        endings = [_ADD_OPTIONS.format(name=options, instruction=_literal(choosing))] if options else []
        return _building_prompt(with_chats, question, names, endings + [_ADD_INSTRUCTION] * has_instruction)
    text = "\n\n".join(_printed(fields.label(key, question)) + "{{" + names[key] + "}}" for key in question.inputs)
    if options:
        text += "{% if " + options + " %}\n\n{{" + options + "}}\n\n" + choosing + "{% endif %}"
    if has_instruction:
        text += _INSTRUCTION
    return json.dumps([{"role": "user", "content": text}])


def _building_prompt(with_chats: set[str], question: Shape, names: dict[str, str], endings: list[str]) -> str:
    """A template that prints the messages as JSON. A fixed list cannot do, as cases differ in their parts."""
    steps = []
    for key in question.inputs:
        text = _ADD_TEXT.format(label=_literal(fields.label(key, question)), name=names[key])
        if key in question.images:
            steps.append(_ADD_IMAGE.format(name=names[key]))
        else:
            steps.append(_ADD_CHAT.format(name=names[key], text=text) if key in with_chats else text)
    return "\n".join([_BEGIN, *steps, *endings, _END]).replace("%}\n", "-%}\n")


def _printed(text: str) -> str:
    return re.sub("[{#]", r'{{ "\g<0>" }}', text)


def _literal(text: str) -> str:
    """A template expression for this text."""
    escaped = re.sub(r'[\\"{}%#]', r"\\\g<0>", text)
    # Promptfoo leaves a whole prompt unrendered if a line ends after `{%` with no `%` in between.
    return f'("%" and "{escaped}")' if re.search("[\n\r\u2028\u2029]", text) else f'"{escaped}"'


def _yaml(prompt: str) -> str:
    """A block is easier to edit, but only a quoted scalar can hold every character of a column's name."""
    if prompt.replace("\n", "").isprintable():
        return "|\n" + textwrap.indent(prompt, " " * 6, lambda line: True)
    return json.dumps(prompt)
