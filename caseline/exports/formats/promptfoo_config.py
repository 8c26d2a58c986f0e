"""The config that runs one file of Promptfoo tests."""

import json
import re
import textwrap

import polars as pl

from caseline.exports.formats import chat, fields, names, offered
from caseline.exports.formats.base import STAMP, Rename
from caseline.model.checks.options import CHOICE_INSTRUCTION
from caseline.model.shape import Shape

# Words that mean something else to the template engine, to Promptfoo or to any JavaScript object.
_TAKEN = {
    *("and", "or", "not", "in", "is", "if", "else", "true", "false", "none", "null", "super", "caller"),
    *("env", "range", "cycler", "joiner", "loop", "constructor", "hasOwnProperty", "toString", "toJSON"),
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
    prompt = _yaml(_prompt(cases, shape))
    stamp = json.dumps(f"file://{rename(STAMP)}")
    configs = {}
    for file, stem in names.file_identifiers(files).items():
        name = f"{stem}.promptfooconfig.yaml"
        configs[name] = _CONFIG.format(name=name, stamp=stamp, prompt=prompt, tests=json.dumps(f"file://{file}"))
    return configs


def _prompt(cases: pl.DataFrame, shape: Shape) -> str:
    """The options follow the question, and the tools are not in the prompt."""
    question, columns, names = offered.question_shape(shape), fields.inputs(cases, shape), variables(shape)
    chats = {key for key in question.inputs if chat.is_chat(columns[key]).any()}
    options = names[shape.choices] if shape.choices else None
    if chats or shape.images:
        return _building_prompt(chats, question, names, options)
    text = "\n\n".join(_printed(fields.label(key, question)) + "{{" + names[key] + "}}" for key in question.inputs)
    if options:
        text += "{% if " + options + " %}\n\n" + offered.with_instruction("{{" + options + "}}") + "{% endif %}"
    return json.dumps([{"role": "user", "content": text}])


def _building_prompt(chats: set[str], question: Shape, names: dict[str, str], options: str | None) -> str:
    """A template that prints the messages as JSON. A fixed list cannot do, as cases differ in their parts."""
    steps = []
    for key in question.inputs:
        text = _ADD_TEXT.format(label=_literal(fields.label(key, question)), name=names[key])
        if key in question.images:
            steps.append(_ADD_IMAGE.format(name=names[key]))
        else:
            steps.append(_ADD_CHAT.format(name=names[key], text=text) if key in chats else text)
    if options:
        steps.append(_ADD_OPTIONS.format(name=options, instruction=_literal(CHOICE_INSTRUCTION)))
    return "\n".join([_BEGIN, *steps, _END]).replace("%}\n", "-%}\n")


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
