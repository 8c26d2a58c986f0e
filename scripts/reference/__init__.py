"""Writes the reference pages and the JSON Schema from the code. A test fails when they are out of date."""

import json

from caseline.core.settings import schema
from caseline.core.settings.dataset import DatasetSettings
from scripts.reference import commands, python, routes, settings


def pages() -> dict[str, str]:
    """The text of each file, by its path under `docs/`."""
    modules = {"settings": settings, "commands": commands, "python": python, "http": routes}
    found = {
        f"reference/{name}.md": "\n\n".join(["<!-- Written by `make docs`. -->", *module.blocks()]) + "\n"
        for name, module in modules.items()
    }
    return found | {"reference/dataset.schema.json": json.dumps(schema.of(DatasetSettings), indent=2) + "\n"}
