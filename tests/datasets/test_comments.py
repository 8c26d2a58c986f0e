"""A setting that is changed or taken out leaves the comments around it."""

import pytest

from caseline.datasets.editing import DatasetFile

TEXT = """# Top
labels:  # Beside a key
  - a  # Beside an item
  # Between items
  - "b # no comment"
# Below a list
split:
  seed: 1  # Beside the last of its kind
description: |
  # No comment either
"""
COMMENTS = ["# Top", "# Beside a key", "# Beside an item", "# Between items", "# Below a list", "# Beside the last"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("labels", None), ("labels", ["c", "a"]), ("labels", "boolean"), ("split.seed", None), ("description", None)],
)
def test_each_comment_stays_once(tmp_path, name, value):
    path = tmp_path / "d.yaml"
    path.write_text(TEXT)
    file = DatasetFile(path)
    file.set(name, value)
    wanted = file.settings()
    file.restore_comments()
    assert [file.text().count(comment) for comment in COMMENTS] == [1] * len(COMMENTS)
    assert file.settings() == wanted
    assert ("No comment either" in file.text()) == (name != "description")
