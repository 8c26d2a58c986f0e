"""Reads the form on which a person says what a file's columns are, and how its cases are graded."""

from typing import Any, get_args
from urllib.parse import unquote

from caseline.core.base.errors import SettingsError
from caseline.core.settings.sources import Kind
from caseline.interfaces.web import settings_forms
from caseline.interfaces.web.visit import FieldError, Form
from caseline.operations.upload_drafts import PLACING, READING, Choices

_TOPICS = ("retrieves", "answers", "answer_form", "decimal_comma")
_OF_COLUMN = ("column", "role", "kind", "split_at", "as")


def choices(form: Form) -> Choices:
    replies = {topic: form.text(topic) for topic in _TOPICS}
    replies["roles"] = form.text("roles") if form.text("action") == "continue" else ""
    settings = settings_forms.grading(form) | settings_forms.labels(form) | settings_forms.purpose(form)
    return Choices(
        source=_source(form),
        columns=_columns(form),
        replies=replies,
        settings={name: value for name, value in settings.items() if name not in form.getlist("asked")},
        sample_row=form.number("sample"),
        sample_output=form.text("output"),
    )


def new_classes(form: Form) -> list[str]:
    if not form.getlist("new_class"):
        raise FieldError("new_class", "Tick the classes to add.")
    return form.getlist("new_class")


def _source(form: Form) -> dict[str, Any]:
    source: dict[str, Any] = {name: form.text(name) for name in (*READING, *PLACING)}
    source["sheet"] = unquote(form.text("other_sheet")) or source["sheet"]
    source["header_row"] = form.number("header_row")
    source["header"] = [name.strip() for name in form.text("header").split(",") if name.strip()]
    if source["split"] == "by-no-column":
        source |= {"split": "", "split_column": False}
    elif source["split"].startswith("by:"):
        source |= {"split": "", "split_column": unquote(source["split"].removeprefix("by:"))}
    return source


def _columns(form: Form) -> dict[str, dict[str, str]]:
    fields = [form.getlist(name) for name in _OF_COLUMN]
    if len(set(map(len, fields))) > 1:
        raise SettingsError("The form cannot be read. Load the page again.")
    columns = {}
    for name, roles, kind, split_at, key in zip(*fields, strict=True):
        role, _, second = roles.partition("+")
        column = {"role": role, "kind": kind, "split_at": unquote(split_at), "as": key.strip()}
        columns[unquote(name)] = column | {"kind" if second in get_args(Kind) else "also": second}
    return columns
