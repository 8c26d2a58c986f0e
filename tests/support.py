"""Helpers that tests share."""

import os

import pytest


def unavailable(reason):
    """Skip for want of a tool, a server or data. CI has them all, so there it fails."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
