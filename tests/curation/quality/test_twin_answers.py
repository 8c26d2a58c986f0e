"""Twins conflict if their graders would tell their answers, or their calls, apart."""


def test_twins_conflict_by_their_calls_and_not_by_their_spelling(bench, cli):
    find, book = {"name": "find"}, {"name": "book"}
    given = [("a", None, [find]), ("a", None, [book]), ("b", None, [find, book]), ("b", None, [book, find])]
    given += [("c", "Yes", None), ("c", "true.", None)]
    rows = [{"id": f"r{n}", "q": q, "a": a, "calls": calls} for n, (q, a, calls) in enumerate(given)]
    bench.upload(rows, {"id": "id", "q": "input", "a": "output", "calls": "expected_tools"}, name="a.jsonl")
    bench.load()
    found = cli("check", "d", "--json").json["checks"]
    [conflict] = found["conflicting_labels"]["examples"]
    assert conflict["answers"] == "(calls find), (calls book)"
    assert "pending" not in str(found["duplicates"]["examples"])
