"""Puts back the comments that went when a setting was taken out. The YAML library ties each to the value before it."""

import re
from collections import Counter
from difflib import SequenceMatcher

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError


def restored(before: str, after: str) -> str:
    """The new text, with each comment of the old one that it lacks on a line of its own, about where it stood."""
    old, new = before.splitlines(), after.splitlines()
    comments = _comments(old)
    lost = Counter(comments.values()) - Counter(_comments(new).values())
    lines: list[str] = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        lines += new[new_start:new_end]
        for place in range(start, end) if kind != "equal" else ():
            if lost[comment := comments.get(place, "")]:
                lost[comment] -= 1
                lines.append(old[place] if old[place].strip() == comment else comment)
    text = "".join(f"{line}\n" for line in lines)
    return text if _meaning(text) == _meaning(after) else after


def _comments(lines: list[str]) -> dict[int, str]:
    """By line. A `#` starts a comment if the text means the same without the rest of its line."""
    whole, comments = _meaning("\n".join([*lines, ""])), {}
    for place, line in enumerate(lines):
        for sign in re.finditer(r"(?<!\S)#", line):
            if _meaning("\n".join([*lines[:place], line[: sign.start()], *lines[place + 1 :], ""])) == whole:
                comments[place] = line[sign.start() :].rstrip()
                break
    return comments


def _meaning(text: str) -> object:
    try:
        return YAML(typ="base").load(text)
    except YAMLError:
        return YAMLError
