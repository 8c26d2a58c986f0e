"""Column operations on JSON text agree with the same operations on Python values."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caseline.core.base import cells

TEXT = st.text(st.sampled_from('"\\,:{}[]/ab$^*.\n\0\x1f\x7fé😀\u2028') | st.characters(codec="utf-8"), max_size=6)
KEYS = st.sampled_from(["a", "b", "é", "", '"a"', "a\\", "*", "^a$", "a b", "\n", "😀"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=4,
)
CELLS = VALUES.map(cells.dumps)
OBJECTS = st.dictionaries(KEYS, CELLS, max_size=4)
few = settings(max_examples=60)


def strings(values):
    return pl.Series("v", values, dtype=pl.String)


def apply(operation, values):
    return strings(values).to_frame().select(operation(pl.first())).to_series().to_list()


@pytest.mark.integration
@few
@given(VALUES)
def test_loads_undoes_dumps(value):
    assert cells.loads(cells.dumps(value)) == value


def test_encode_and_dumps_escape_every_character_alike():
    texts = [chr(code) for code in [*range(0x300), 0x2028, 0xFEFF, 0xFFFF, 0x1F600]]
    assert apply(cells.encode, [*texts, None]) == [*map(cells.dumps, texts), "null"]


@given(st.lists(TEXT))
def test_decode_undoes_encode(texts):
    assert apply(lambda text: cells.decode(cells.encode(text)), texts) == texts


@few
@given(st.lists(VALUES, max_size=5))
def test_other_values_decode_to_their_json(values):
    column = [*map(cells.dumps, values), None]
    texts = [value if isinstance(value, str) else cells.dumps(value) for value in values]
    assert apply(cells.decode, column) == [*texts, None]
    assert apply(cells.as_string, column) == [*map(cells.dumps, texts), None]
    assert apply(cells.is_string, column) == [*(isinstance(value, str) for value in values), None]


@few
@given(OBJECTS)
def test_split_undoes_join(members):
    assert list(cells.split(cells.join(members)).items()) == sorted(members.items())


@few
@given(st.dictionaries(KEYS, st.none() | CELLS, max_size=4))
def test_pack_agrees_with_join(members):
    packed = pl.select(cells.pack({key: pl.lit(cell, pl.String) for key, cell in members.items()})).item()
    assert packed == cells.join({key: cell for key, cell in members.items() if cell is not None})


@few
@given(OBJECTS)
def test_unpack_undoes_join(members):
    columns = cells.unpack(strings([cells.join(members), None]), list(members))
    assert {key: column.to_list() for key, column in columns.items()} == {k: [c, None] for k, c in members.items()}


@given(st.lists(OBJECTS, max_size=4), KEYS)
def test_member_finds_only_top_level_keys(objects, key):
    found = cells.member(strings([*map(cells.join, objects), None]), key)
    assert found.to_list() == [*(members.get(key) for members in objects), None]


def test_numbers_keep_their_spelling():
    members = {"a": "1.50", "b": "[1E5]", "c": "12345678901234567890123"}
    assert {key: cells.member(strings([cells.join(members)]), key).item() for key in members} == members


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ('{"k":["a","b\\"]"],"z":1}', '["a","b\\"]"]'),
        ('{"a":"x","k":[]}', "[]"),
        ('{"a":{"b":1,"k":["inner"]},"k":["own"]}', '["own"]'),
        ('{"a":{"k":["inner"]}}', None),
        ('{"a\\"k":["other"]}', None),
        ('{"k":["a",1]}', '["a",1]'),
        (None, None),
    ],
)
def test_a_list_is_taken_only_from_the_objects_own_key(text, cell):
    assert cells.parsed_member(pl.Series([text, '{"k":1}']), "k").to_list() == [cell, "1"]
