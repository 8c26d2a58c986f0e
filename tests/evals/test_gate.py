"""The gate, as its users call it."""

import pytest
from markdown_it import MarkdownIt
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

import caseline
from tests.workbench import WITH_ID

IDS = [f"c{n:02}" for n in range(60)]


@pytest.fixture
def dataset(bench):
    """Sixty cases, of six users and two languages."""
    rows = [
        {"id": id_, "q": f"question {id_}", "a": id_, "user": f"u{n // 10}", "lang": "de" if n < 20 else "en"}
        for n, id_ in enumerate(IDS)
    ]
    bench.upload(rows, WITH_ID | {"user": "metadata", "lang": "metadata"}, near_duplicates=False)
    bench.load()
    return caseline.open(bench.root).dataset("d")


@pytest.fixture
def make(dataset, make_run):
    return make_run


@pytest.mark.integration
def test_a_regression_fails_and_noise_passes(make, cli):
    make("main", lambda n: [n >= 4])
    make("noise", lambda n: [not 2 <= n < 7])
    make("broken", lambda n: [not 2 <= n < 18])
    found = cli("eval", "gate", "main", "broken", "--json", status=3).json
    assert (found["verdict"], found["cases"], found["method"]) == ("worse", 60, "mcnemar")
    assert (found["fixed"], found["regressed"], found["difference"]) == (2, 14, pytest.approx(-12 / 60))
    assert found["p"] == pytest.approx(stats.binomtest(2, 16, alternative="less").pvalue)
    assert found["low"] < found["difference"] < found["high"] < 0
    assert cli("eval", "gate", "broken", "main", "--json").json["verdict"] == "better"
    told = cli("eval", "gate", "main", "noise").out
    assert told.startswith("No difference:") and "93.3% to 91.7%: -1.7 points" in told
    assert 0.15 < cli("eval", "gate", "main", "noise", "--json").json["smallest_drop"] < 0.2 and "smallest drop" in told
    cli("eval", "gate", "main", "broken", "--tolerance", 5, status=3)
    assert "worse by more than 15 points" in cli("eval", "gate", "main", "broken", "--tolerance", 15).out


@pytest.mark.integration
def test_a_candidate_cannot_pass_by_skipping_cases(make, cli):
    make("main", lambda n: [n > 8])
    make("crashed", lambda n: [True] * (n < 18))
    make("nothing", lambda n: [])
    found = cli("eval", "gate", "main", "crashed", "--json", status=4).json
    assert (found["verdict"], found["cases"], found["missing"], found["coverage"]) == ("incomplete", 18, 42, 0.3)
    assert "(the baseline lacks 42)" in cli("eval", "gate", "crashed", "crashed", status=4).out
    assert (
        "could make the candidate worse" in cli("eval", "gate", "main", "crashed", "--min-coverage", 0.3, status=4).out
    )
    assert cli("eval", "gate", "main", "nothing", "--min-coverage", 0, "--json", status=4).json["p"] is None
    assert "**Incomplete: 0% of" in cli("eval", "gate", "main", "nothing", "--markdown", status=4).out
    make("57", lambda n: [n > 8] * (n < 57)), make("56", lambda n: [n > 8] * (n < 56))
    cli("eval", "gate", "main", "57"), cli("eval", "gate", "main", "56", status=4)


@pytest.mark.integration
def test_edited_cases_are_left_out_but_classed_ones_stay(bench, dataset, make):
    before = make("before", lambda n: [n != 10])
    for case_id in IDS[:3]:
        dataset.edit(case_id, expected="harder")
    dataset.edit(IDS[10], failure_class="tone")
    dataset.add("new", "answer", id="z")
    found = caseline.gate(before, make("after", lambda n: [n >= 3]))
    assert found and (found.cases, found.changed, found.added, found.fixed, found.regressed) == (57, 3, 1, 1, 0)
    bench.write([{"id": id_, "q": f"{id_}?", "a": id_, "user": "u", "lang": "en"} for id_ in IDS])
    bench.load()
    assert caseline.gate(before, make("rewritten")).verdict == "incomplete"


def test_repeats_are_compared_by_their_means(make):
    before = make("before", lambda n: [False, True, True, True, True])
    after = make("after", lambda n: [False, n % 2 == 0, True, True, True])
    found = caseline.gate(before, after)
    assert before.scores["pass_rate"] == after.scores["pass_rate"] == 0
    assert not found and (found.verdict, found.method, found.difference) == (
        "worse",
        "mean_difference",
        pytest.approx(-0.1),
    )


@pytest.mark.integration
def test_a_group_counts_as_one_cluster(bench, make):
    before, after = make("before"), make("after", lambda n: [n >= 20])
    assert caseline.gate(before, after).verdict == "worse"
    bench.configure(split={"group_by": "user"})
    found = caseline.gate(before, after, project=bench.root)
    assert (found.verdict, found.clusters, found.p) == ("no_difference", 6, 0.25)
    bench.configure(split={"group_by": "lang"})
    assert "too few to show any drop" in caseline.gate(before, after, project=bench.root).markdown()


@pytest.mark.integration
def test_near_duplicates_count_as_one_cluster_on_the_holdout_too(bench, evaluate):
    texts = [" ".join(f"w{n // 4}x{word}" for word in range(40)) + f" end{n}" for n in range(80)]
    rows = [{"id": f"r{n}", "q": text, "a": "x"} for n, text in enumerate(texts)]
    bench.upload(rows, WITH_ID, holdout=50, split={"group_by": "near_duplicates"})
    bench.load()
    before, after = evaluate(split="holdout"), evaluate(split="holdout")
    assert (
        caseline.gate(before, after).clusters == len({int(case.id[1:]) // 4 for case in after.cases}) < len(after.cases)
    )


@pytest.mark.integration
def test_scores_are_compared_if_they_are_finer_verdicts(make, cli):
    def scored(drop):
        return lambda n: [{"passed": True, "score": 0.9 - drop * (n % 3), "scores": {"tone": 0.5, "facts": 1 - drop}}]

    make("before", scored(0)), make("after", scored(0.05))
    found = cli("eval", "gate", "before", "after", "--json", status=3).json
    assert (found["metric"], found["difference"]) == ("score", pytest.approx(-0.05))
    cli("eval", "gate", "before", "after", "--metric", "facts", status=3)
    (
        cli("eval", "gate", "before", "after", "--metric", "tone"),
        cli("eval", "gate", "before", "after", "--metric", "passed"),
    )
    assert "passed, score, facts, tone" in cli("eval", "gate", "before", "after", "--metric", "x", status=1).err
    make("unscored")
    cli("eval", "gate", "before", "unscored", "--metric", "facts", status=4)


@pytest.mark.parametrize(
    "score",
    [
        lambda n, passed: 0.1 if passed else 0.9,
        lambda n, passed: 0.9 if passed == n % 2 else 0.1,
        lambda n, passed: 0.5,
    ],
    ids=["lower is better", "a label's likelihood", "constant"],
)
def test_other_scores_hide_no_regression(make, score):
    before = make("before", lambda n: [{"passed": True, "score": score(n, True)}])
    after = make("after", lambda n: [{"passed": n >= 20, "score": score(n, n >= 20)}])
    found = caseline.gate(before, after)
    assert (found.verdict, found.metric) == ("worse", "passed")


@pytest.mark.integration
def test_slices_are_corrected_for_their_number(make, cli):
    make("before", lambda n: [n < 48]), make("after", lambda n: [n >= 8 and not 10 <= n < 15])
    found = cli("eval", "gate", "before", "after", "--by", "user", "--json").json
    slices = {one["name"]: one for one in found["slices"]}
    assert [slices[f"u{n}"]["p"] for n in range(6)] == pytest.approx(
        multipletests([0.5**8, 0.5**5, 1, 1, 1, 1], method="bonferroni")[1]
    )
    assert [slices[name]["verdict"] for name in ("u0", "u1", "u5")] == ["worse", "no_difference", "better"]
    assert found["verdict"] == "no_difference" and slices["u0"]["high"] < 0 < slices["u1"]["high"]
    assert found["warnings"] == ["1 slice is worse, though the whole is not shown to be."]
    assert "corrected for 2 slices" in cli("eval", "gate", "before", "after", "--by", "lang").out
    german, _ = cli("eval", "show", "after", "--by", "lang", "--json").json["slices"]
    assert (german["name"], german["passed"]) == ("de", 7)
    assert german["interval"] == pytest.approx(proportion_confint(7, 20, alpha=0.025, method="wilson"))
    assert "35.0%" in cli("eval", "show", "after", "--by", "lang").out
    assert "lang" in cli("eval", "show", "after", "--by", "lnag", status=1).err


@pytest.mark.integration
def test_a_name_must_mean_one_run(bench, make, cli):
    first, second, main = make("pr/7"), make("pr/7", lambda n: [False]), make("main")
    refusal = cli("eval", "gate", "main", "pr/7", status=1).err
    assert first.id in refusal and second.id in refusal and "`pr/7@latest`" in refusal
    assert cli("eval", "gate", "main", "pr/7@latest", "--json", status=3).json["candidate"]["id"] == second.id
    for command in (["show"], ["trials"], ["close"], ["copy", "--to", "other", "--cases", "all"]):
        cli("eval", *command, "main")
    other = make("main", key="other")
    assert "2 runs are named `main`" in cli("eval", "show", "main", status=1).err
    assert cli("eval", "gate", "main", first.id, "--json").json["baseline"]["id"] == main.id
    assert "60 regressed" in cli("eval", "diff", "main", second.id).out
    assert "same run" in cli("eval", "gate", "main", "main", "--dataset", "other", status=4).out
    assert "Choose two of one" in cli("eval", "gate", main.id, other.id, status=1).err
    assert "no run `mian`" in cli("eval", "gate", "mian", first.id, status=1).err


@pytest.mark.integration
def test_a_dataset_marks_one_baseline(bench, dataset, make, cli):
    good, bad, empty = make("good"), make("bad", lambda n: [False]), make("empty", lambda n: [])
    assert "has no baseline" in cli("eval", "gate", "bad", status=1).err
    cli("eval", "baseline", "d", "good")
    cli("eval", "gate", "bad", status=3)
    assert "is the baseline itself" in cli("eval", "gate", "good", status=1).err
    dataset.mark_baseline(bad.id)
    assert caseline.gate(None, good).verdict == "better"
    assert [run["name"] for run in cli("eval", "list", "d", "--json").lines if run["baseline"]] == ["bad"]
    assert "no results" in cli("eval", "baseline", "d", empty.id, status=1).err
    with caseline.run("d", project=bench.root) as run, pytest.raises(caseline.ConflictError, match="is open"):
        dataset.mark_baseline(run.id)
    assert cli("eval", "baseline", "d", "--json").json["id"] == bad.id
    cli("eval", "baseline", "d", "--clear")
    cli("eval", "baseline", "d", status=1)


@pytest.mark.parametrize("option", [("--tolerance", -1), ("--tolerance", "nan"), ("--min-coverage", 95)])
def test_senseless_criteria_are_refused(cli, option):
    assert "Error: The " in cli("eval", "gate", "a", "b", *option, status=1).err


@pytest.mark.integration
def test_users_text_stays_text_in_markdown(bench, evaluate, cli):
    texts = ["a | b", "a \\| b\\", "`` ` <img src=x>", "[x](http://x) @team #1", "**b**\n\n# h", "</code><!--", "`"]
    rows = [{"id": f"_{n}_", "q": text, "a": "x", "*k*": text} for n, text in enumerate(texts)]
    bench.upload(rows, WITH_ID | {"*k*": "metadata"})
    bench.load()
    before, after = evaluate(name=texts[2]), evaluate([row["id"] for row in rows], name=texts[3])
    report = cli("eval", "gate", before.id, after.id, "--by", "*k*", "--markdown", status=3).out
    tokens = [child for token in MarkdownIt().enable("table").parse(report) for child in token.children or ()]
    assert {token.type for token in tokens} == {"text", "code_inline", "strong_open", "strong_close"}
    spans = [token.content for token in tokens if token.type == "code_inline"]
    assert all(spans.count(" ".join(text.split())) >= 2 for text in texts) and {"_0_", "*k*"} <= set(spans)


@pytest.mark.integration
def test_a_report_of_the_holdout_names_no_case_or_slice(held, evaluate):
    found = caseline.gate(evaluate(split="holdout"), evaluate(held["holdout"], split="holdout"), by="label")
    assert found.verdict == "worse" and found.slices
    assert "question" not in found.markdown() and "answer 1" not in found.markdown()
