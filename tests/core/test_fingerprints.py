"""The twin key, which stores keep and so must never change."""

import hashlib

import polars as pl
import pytest

from caseline.core.model import fingerprints


@pytest.mark.parametrize("space", [" ", "  ", *"\t\n\v\f\r\x85\xa0\u1680\u2003\u2028\u3000", " \r\n "], ids=ascii)
def test_any_white_space_is_one_space(space):
    texts = pl.DataFrame({"text": ["a b", f"A{space}b", f"{space}a b{space}"]})
    twins = texts.select(fingerprints.twin({"text": pl.col("text")})).to_series()
    assert set(twins) == {hashlib.sha256(b"a b").hexdigest()[:32]}
