"""A search for near-duplicates that takes in new inputs finds what a search from nothing finds."""

import json
import random

import polars as pl
import pytest

from caseline.core.model import near
from caseline.core.model.near import growing
from caseline.core.model.shape import Shape

WORDS = [f"w{n}" for n in range(3000)]


def some_text(draw, texts, passages, longest):
    words = draw.sample(WORDS, draw.randint(0, longest))
    if texts and draw.random() < 0.3:
        words = [word for word in draw.choice(texts).split() if draw.random() > 0.04] + words[: draw.randrange(2)]
    return " ".join([draw.choice(passages), *words])


def found(matches):
    return matches.nodes.rows(), sorted(matches.pairs.rows())


@pytest.mark.parametrize(("seed", "least", "longest"), [(0, 0.8, 40), (1, 0.6, 12), (2, 0.9, 300)])
def test_a_grown_search_equals_a_search_from_nothing(seed, least, longest):
    draw, texts, sampled = random.Random(seed), [], []
    # Some of these passages are just common enough to be templates, and some are not quite.
    passages = [""] * 6 + [" ".join(f"t{n}x{k}" for k in range(20)) for n in range(6)]
    state, outcomes = None, []
    for step in range(25):
        for _ in range(draw.randrange(3) if step else 250):
            texts.append(some_text(draw, texts, passages, longest))
            sampled.append(draw.random() < 0.9)
        sampled[draw.randrange(len(sampled))] = draw.random() < 0.5
        inputs = pl.DataFrame({"twin": map(str, range(len(texts))), "is_sampled": sampled})
        cells = pl.Series([json.dumps({"input": text}, separators=",:") for text in texts])
        whole = near.search_distinct(inputs, [cells], Shape(), least)
        grown = state and growing.grown(*state, inputs, lambda places, cells=cells: [cells[places]], Shape(), least)
        if grown:
            assert found(grown[0]) == found(whole[0])
        outcomes.append(bool(grown))
        state = grown or whole
    assert sum(outcomes) > 12
