"""Changes the name that people see. The key, and so every path and asset, stays."""

import json
import re
from contextlib import suppress

from ruamel.yaml import YAML
from upath import UPath

from caseline.core.base.errors import ConflictError, SettingsError
from caseline.core.settings import files as settings_files
from caseline.core.settings.dataset import DatasetSettings
from caseline.datasets import origins
from caseline.datasets.context import DatasetContext
from caseline.store import files

LONGEST = 255


def rename(dataset: DatasetContext, name: str) -> str:
    """Return the name as it was stored, which is without surrounding space."""
    project, name = dataset.project, checked(name)
    require_free(dataset, name)
    path = project.file(dataset.key)
    with suppress(SettingsError, UnicodeError):
        content = _with_name(path.read_bytes().decode(), name).encode()
        wanted = dataset.settings.model_copy(update={"name": name})
        if settings_files.parse(content, DatasetSettings, path.name) == wanted:
            files.write(UPath(path), content)
            origins.note_edit(project.root, dataset.key, {"name": dataset.settings.name}, {"name": name})
            return name
    raise SettingsError(f"That name cannot be put in datasets/{path.name}. Choose another, or edit `name:` there.")


def checked(name: str) -> str:
    name = name.strip()
    if not 1 <= len(name) <= LONGEST:
        raise SettingsError(f"A name has 1 to {LONGEST} characters, and this one has {len(name):,}.")
    if re.search("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", name):
        raise SettingsError("A name is one line of text. Remove its control characters.")
    return name


def require_free(dataset: DatasetContext, name: str) -> None:
    for key in dataset.project.files().keys() - {dataset.key}:
        with suppress(SettingsError):
            if dataset.project.dataset(key).name == name:
                raise ConflictError(f"`{key}` has the name `{name}` already. Choose another.")


def _with_name(text: str, name: str) -> str:
    """Splice the name in, since writing the parsed file back would indent its other lines anew."""
    root = YAML(typ="base", pure=True).compose(text)
    newline = "\r\n" if "\r\n" in text else "\n"
    flow = getattr(root, "flow_style", False)
    plain = not flow and re.fullmatch(r"[^\W\d][\w .-]*", name)
    value = name if plain else json.dumps(name, ensure_ascii=False)
    if root is None or root.id != "mapping":
        return f"{text}{newline if text and not text.endswith(newline) else ''}name: {value}{newline}"
    for key, old in root.value:
        if key.value == "name":
            start, end = key.end_mark.index, old.end_mark.index
            if not old.value and not old.style:
                end = text.index(":", start) + 1
            return f"{text[:start]}: {value}{text[len(text[:end].rstrip()) :]}"
    if flow:
        start = root.start_mark.index + 1
        return f'{text[:start]}"name": {value}{", " if root.value else ""}{text[start:]}'
    first = root.value[0][0].start_mark
    return f"{text[: first.index]}name: {value}{newline}{' ' * first.column}{text[first.index :]}"
