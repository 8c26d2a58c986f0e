"""Shares set-up between tests: a fixture's first build of a project is made once, and copied from then on.

Only fixtures get copies. A build in a test's own body always runs, since the build may be what the test is about.
"""

import hashlib
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

_kept = None
_is_setting_up = False


@contextmanager
def keeping():
    """Keep builds for as long as the block lasts."""
    global _kept
    with tempfile.TemporaryDirectory() as folder:
        _kept = Path(folder)
        yield


@contextmanager
def setting_up():
    global _is_setting_up
    _is_setting_up = True
    try:
        yield
    finally:
        _is_setting_up = False


def first_build(root, request, build):
    """Call `build`, unless a fixture has made this first build of the same files before."""
    if not (_kept and _is_setting_up and _is_new(root)):
        build()
        return
    own = sorted(path for path in root.rglob("*") if path.is_file() and not _is_made(path.relative_to(root)))
    content = repr([request, *((path.relative_to(root), path.read_bytes()) for path in own)])
    if any(sign in content for sign in ("://", "traces", "embeddings", str(root.parent))):
        build()  # More than the files decides what it gives.
        return
    copy = _kept / hashlib.sha256(content.encode()).hexdigest()
    if copy.exists():
        shutil.rmtree(root / "store")
        shutil.copytree(copy, root, dirs_exist_ok=True)
    else:
        build()
        shutil.copytree(root, copy)


def _is_new(root):
    return [path.name for path in (root / "store").glob("*")] == ["store.json"]


def _is_made(path):
    return path.parts[0] in ("store", ".caseline", "caseline.lock", ".gitignore")
