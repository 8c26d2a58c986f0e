"""The search for near-duplicates."""

import itertools
import json
import random
import re
import unicodedata

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caseline.core.model import near
from caseline.core.model.near import join
from caseline.core.model.shape import Shape
from tests.workbench import WITH_ID

TEMPLATE = " ".join(f"rule{n}" for n in range(150))


def pairs(inputs, least=0.8):
    cases = pl.DataFrame({"input": [json.dumps({"input": given}, separators=",:") for given in inputs]})
    matches = near.search(cases.with_columns(twin=pl.int_range(pl.len()), holdout=False), Shape(), least)
    found = matches.links.join(matches.nodes, left_on="a", right_on="node").join(
        matches.nodes, left_on="b", right_on="node"
    )
    assert matches.complete
    return {(a, b) for a, b in found.select("twin", "twin_right").rows() if a < b}


def brute_force(inputs, least):
    sets = [set(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())) for text in inputs]
    every = itertools.combinations(enumerate(sets), 2)
    return {(i, j) for (i, a), (j, b) in every if a and len(a & b) / len(a | b) >= least}


@pytest.mark.integration
@settings(max_examples=60)
@given(
    st.integers(0, 10**6), st.sampled_from([0.5, 0.7, 0.8, 0.9, 1]), st.sampled_from([6, 40, 500]), st.integers(0, 90)
)
def test_it_agrees_with_brute_force(seed, least, vocabulary, longest):
    draw = random.Random(seed)
    words = ["ß", "SS", "ﬁ", "É", *(f"w{n}" for n in range(vocabulary))]
    inputs = []
    for _ in range(15):
        base = draw.choices(words, k=draw.randint(0, longest))
        for _ in range(3):
            changed = [word for word in base if draw.random() > 0.05] + draw.choices(words, k=draw.randint(0, 3))
            inputs.append(draw.choice([" ", ", "]).join(draw.sample(changed, len(changed))))
    assert pairs(inputs, least) == brute_force(inputs, least)


@pytest.mark.integration
@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([0.5, 0.7, 0.8]), st.booleans())
def test_families_and_long_inputs_agree_with_brute_force(seed, least, is_dense):
    draw = random.Random(seed)
    words = [f"{'long' * draw.randrange(12)}w{n}" for n in range(14)]
    cores = [draw.sample(words, draw.randint(1, 12)) for _ in range(6)]
    own = (" ".join(f"own{n}x{k}" for k in range(draw.randrange(3))) for n in range(60))
    inputs = [f"{' '.join(draw.choice(cores))} {extra}" for extra in own]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(near, "_CROWDED", 10**9 if is_dense else 0)
        patch.setattr(join, "_DENSE_FROM", 1 if is_dense else 10**9)
        patch.setattr("caseline.core.model.near.words._CHUNK_BYTES", 900)
        patch.setattr(join, "_SIGNATURES_AT_ONCE", 100)
        assert pairs(inputs, least) == brute_force(inputs, least)


def test_inputs_that_differ_in_one_number_are_all_found_with_their_similarity(bench, cli):
    texts = [f"one two three four five six seven eight nine {n}" for n in range(400)]
    bench.upload([{"id": f"r{n}", "q": text, "a": "x"} for n, text in enumerate(texts)], WITH_ID, "a.csv")
    bench.write(
        [{"id": f"t{n}", "q": text, "a": "x"} for n, text in enumerate([f"{texts[7]}!", f"{texts[7]}000"])], "b.csv"
    )
    pins = (("a.csv", "train"), ("b.csv", "test"))
    bench.configure(sources=[{"upload": name, "columns": WITH_ID, "split": pin} for name, pin in pins])
    bench.load()
    found = cli("check", "d", "--json").json["checks"]["near_duplicate_leakage"]
    assert found["complete"] and found["examples"][0]["match"] == "r7"
    assert [(one["case"], one["similarity"]) for one in found["examples"]] == [("t0", 1), ("t1", round(9 / 11, 3))]


@pytest.mark.parametrize("count", [6, 300])
def test_a_shared_template_is_no_match(count):
    questions = [f"{n} is topic{n} with thing{n} and item{n} or part{n} case{n}" for n in range(count)]
    questions.append(questions[0] + " please")
    assert pairs([f"{TEMPLATE} {question} {TEMPLATE}" for question in questions]) == {(0, count)}


def test_a_chat_is_compared_without_its_system_prompt():
    chats = [
        [{"role": "system", "content": TEMPLATE}, {"role": "user", "content": text}] for text in ("a b", "c d", "B, a")
    ]
    assert pairs(chats) == {(0, 2)}


def test_questions_that_share_their_tools_are_not_alike_for_that():
    tools = [{"name": "get_order", "description": TEMPLATE}]
    inputs = [json.dumps({"input": text, "tools": tools}, separators=",:") for text in ("a b", "c d", "B, a")]
    cases = pl.DataFrame({"input": inputs}).with_columns(twin=pl.int_range(pl.len()), holdout=False)
    matches = near.search(cases, Shape(inputs=("input", "tools"), tools="tools"), 0.8)
    assert (matches.nodes["node"].to_list(), matches.pairs.height) == ([0, 1, 0], 0)


def test_scripts_without_spaces_go_by_pairs_of_characters():
    order = "先週注文した商品がまだ届いていないので配送状況を確認してください"
    assert pairs([order, "返金の手続きを教えてください", order + "ね", "", "?"]) == {(0, 2)}


def test_a_search_that_is_cut_short_says_so(bench, cli, monkeypatch):
    monkeypatch.setattr(join, "MOST_CANDIDATES", 0)
    bench.upload([{"q": f"a b c d e f g h i {n}", "a": "x"} for n in range(9)])
    bench.load()
    found = cli("check", "d", "--json").json["checks"]["near_duplicate_leakage"]
    assert not found["complete"] and not found["passed"] and "stopped early" in found["message"]
