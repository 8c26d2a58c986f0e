"""The samples are trimmed files of Promptfoo 0.126.0, Inspect 0.3.298 and DeepEval 4.3.1, whose model repeats."""

import codecs
import json
import struct
import zipfile
import zlib
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pytest

from caseline.core.base.errors import UnreadableFileError
from caseline.core.settings.reading import Limits
from caseline.evals.results import Results, read
from caseline.evals.trial import Trial

SAMPLES = Path(__file__).parent / "samples"
GOOD, WRONG = Trial("good", "yes", True, 1), Trial("007", "no", False, 0)
PROMPTFOO = [GOOD, WRONG, Trial("file://a", "no", False, 0)]
RIGHT, HALF = Trial("good", "yes", True, 1, "yes"), Trial("half", "yes sir", False, 0.5, "yes sir")
MISSED = Trial("007", "no", False, 0, "no")
SCORERS = ("includes", "match")


def at(*second):
    return datetime(2026, 12, 25, 22, 22, *second, tzinfo=UTC)


EXPECTED = {
    "promptfoo.json": Results("promptfoo", PROMPTFOO, at(46, 194000), "STAMP", ("equals",), 1, 3),
    "promptfoo.jsonl": Results("promptfoo", PROMPTFOO, None, None, ("equals",), 1, 3),
    "inspect.eval": Results("inspect", [RIGHT, MISSED, HALF] * 2, at(47), "STAMP", SCORERS, 2, 4),
    "inspect.json": Results("inspect", [RIGHT, HALF, MISSED], at(50), "STAMP", SCORERS, 1, 2),
    "deepeval_latest.json": Results(
        "deepeval", [GOOD, WRONG, Trial("named", "no", False, 0)], None, "STAMP", ("Exact Match",), 1, 2
    ),
    "deepeval_conversations.json": Results(
        "deepeval",
        [Trial("kind", "Wait, please", True, 0.9), Trial("rude", "Wait", False, 0.2)],
        None,
        "STAMP",
        ("Polite",),
        1,
        0,
    ),
}


@pytest.fixture
def load(tmp_path):
    """Reads bytes or a JSON value from a file whose name says nothing about the tool.

    Unless `whole`, it keeps only the verdicts and answers, and the number of ungraded results.
    """

    def run(content, whole=False, **limits):
        path = tmp_path / "results"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        found = read(path, Limits(**limits))
        if whole:
            return found
        trials = [Trial(t.case_id, t.answer, t.passed, t.score, t.predicted) for t in found.trials]
        return replace(found, trials=trials, ungraded=len(found.ungraded), judges=(), grader_options={})

    return run


def raw(name):
    return (SAMPLES / name).read_bytes()


def parsed(name):
    return json.loads(raw(name))


def inspect_log(**changes):
    log = parsed("inspect.json")
    [good] = [sample for sample in log["samples"] if sample["id"] == "good"]
    return log | {"samples": [good | changes]}


def promptfoo_row(**changes):
    return parsed("promptfoo.json")["results"]["results"][0] | changes


def zipped(tmp_path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(tmp_path / "log.eval", "w", compression) as archive:
        for name, content in members:
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return (tmp_path / "log.eval").read_bytes()


def relisted(archive, compression, content):
    """The archive, with its last member listed as `content` packed in this way."""
    data, entry = bytearray(archive), archive.rindex(b"PK\x01\x02")
    struct.pack_into("<H", data, entry + 10, compression)
    struct.pack_into("<I", data, entry + 16, zlib.crc32(content))
    struct.pack_into("<I", data, entry + 24, len(content))
    return bytes(data)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_sample_is_known_by_its_content(load, name):
    assert load(raw(name)) == EXPECTED[name]


@pytest.mark.parametrize("name", [name for name in EXPECTED if name != "inspect.eval"])
def test_a_bom_and_windows_line_ends_change_nothing(load, name):
    assert load(codecs.BOM_UTF8 + raw(name).replace(b"\n", b"\r\n")) == EXPECTED[name]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_cut_file_is_refused(load, name):
    data = raw(name)
    for end in range(10, len(data) - 2, 97):
        # A file of lines that ends between two of them is whole.
        if not (name.endswith(".jsonl") and b"\n" in data[end - 1 : end + 1]):
            with pytest.raises(UnreadableFileError, match=r"^results(, line \d+)?: the file is cut off"):
                load(data[:end])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "is empty"),
        (b"id,secret\n1,2\n", "not a results file"),
        (b"\xff\xfe\x00secret", "not a results file"),
        (["secret"], "not a results file"),
        ({"results": "secret"}, "not a results file"),
        (b'{"id":"secret"}\n{"id":"b"}\n', "not a results file"),
        (b'{"secret":' + b"[" * 100_000 + b"}", "damaged"),
        (b'{"testIdx":0,"success":true}\n{"success":"secret"}\n', "line 2: a field is missing or has the wrong type"),
        ({"testRunData": "secret"}, "wrong type"),
        ({"eval": {"created": "secret"}, "plan": {}}, "wrong type"),
        ({"testCases": [], "conversationalTestCases": []}, "holds no results"),
        (inspect_log() | {"samples": None}, "holds no results"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_without_quoting_it(load, content, cause):
    with pytest.raises(UnreadableFileError, match=cause) as refusal:
        load(content)
    assert "secret" not in str(refusal.value)


def test_a_missing_file_a_folder_and_another_archive_are_refused(tmp_path, load):
    for path in (tmp_path / "missing.json", tmp_path):
        with pytest.raises(UnreadableFileError, match="cannot be opened"):
            read(path, Limits())
    with pytest.raises(UnreadableFileError, match="not a results file"):
        load(zipped(tmp_path, [("xl/workbook.xml", b"")]))


@pytest.mark.parametrize("limit", ["file_size", "workbook_size"])
def test_a_file_over_a_limit_names_the_setting(load, limit):
    with pytest.raises(UnreadableFileError, match=f"raise `{limit}`"):
        load(raw("inspect.eval"), **{limit: 1000})


def test_a_flipped_byte_in_an_archive_is_refused_or_harmless(load):
    data, refused = raw("inspect.eval"), 0
    for place in range(0, data.index(b"PK\x01\x02"), 23):
        try:
            assert load(data[:place] + bytes([data[place] ^ 0xFF]) + data[place + 1 :]) == EXPECTED["inspect.eval"]
        except UnreadableFileError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_stopped_inspect_eval_gives_the_last_copy_of_each_sample(tmp_path, load, compression):
    log = inspect_log()
    first, again = inspect_log(scores={})["samples"][0], log["samples"][0]
    members = [("_journal/start.json", {"eval": log["eval"]}), ("samples/a.json", first), ("samples/a.json", again)]
    assert load(zipped(tmp_path, members, compression)) == Results("inspect", [RIGHT], at(50), "STAMP", SCORERS, 0, 0)


def test_a_zstandard_member_has_several_frames_and_no_more_than_its_listed_size(tmp_path, load):
    log = inspect_log()
    sample = json.dumps(log["samples"][0]).encode()
    frames = b"".join(pa.compress(part, "zstd", asbytes=True) for part in (sample[:50], sample[50:]))
    members = [("header.json", {"eval": log["eval"]}), ("samples/a.json", frames)]
    archive = zipped(tmp_path, members, zipfile.ZIP_STORED)
    assert load(relisted(archive, 93, sample)).trials == [RIGHT]
    with pytest.raises(UnreadableFileError, match="damaged"):
        load(relisted(archive, 93, sample[:50]))
    with pytest.raises(UnreadableFileError, match="unknown compression"):
        load(relisted(archive, zipfile.ZIP_LZMA, sample))


@pytest.mark.parametrize(
    ("values", "outcome"),
    [
        (["P"], (False, 0.5)),
        (["N"], (False, 0)),
        ([True, "Yes", 1, "1.0"], (True, 1)),
        ([0.75], (False, 0.75)),
        ([{"tone": "C", "facts": "I"}], (False, 0.5)),
        ([["C", "C"]], (True, 1)),
        (["I", float("nan")], (False, 0)),
        (["C", float("nan")], None),
        (["splendid"], None),
    ],
)
def test_inspect_passes_a_sample_when_every_score_is_full(load, values, outcome):
    results = load(inspect_log(scores={f"s{number}": {"value": value} for number, value in enumerate(values)}))
    assert [(trial.passed, trial.score) for trial in results.trials] == ([outcome] if outcome else [])
    assert results.ungraded == (outcome is None)


def test_inspect_answers_without_a_completion_come_from_the_message(load):
    content = [{"type": "reasoning", "reasoning": "hm"}, {"type": "text", "text": "yes"}]
    assert load(inspect_log(output={"choices": [{"message": {"content": content}}]})).trials == [RIGHT]


def test_the_time_is_in_utc(load):
    log = inspect_log()
    log["eval"]["created"] = "2026-12-26T00:22:50+02:00"
    assert load(log).time.isoformat() == "2026-12-25T22:22:50+00:00"


@pytest.mark.parametrize(("output", "answer"), [({"a": [1]}, '{"a":[1]}'), ("cut \ud83d", "cut ?"), (None, None)])
def test_a_promptfoo_answer_is_text(load, output, answer):
    assert load(promptfoo_row(response={"output": output})).trials == [Trial("good", answer, True, 1)]


@pytest.mark.parametrize(("given", "ids"), [(7, ["7"]), ("", []), (True, []), (["a"], [])])
def test_an_id_is_text_or_a_whole_number(load, given, ids):
    results = load(promptfoo_row(metadata={"case_id": given}))
    assert ([trial.case_id for trial in results.trials], results.without_id) == (ids, 1 - len(ids))


@pytest.mark.parametrize(("other", "verdicts"), [(True, []), (False, [False])])
def test_a_broken_deepeval_metric_fails_no_case(load, other, verdicts):
    metrics = [{"name": "a", "success": other}, {"name": "b", "success": False, "error": "timeout"}]
    results = load({"testRunData": {"testCases": [{"name": "c", "success": False, "metricsData": metrics}]}})
    assert [trial.passed for trial in results.trials] == verdicts


def test_results_of_two_exports_are_refused(load):
    with pytest.raises(UnreadableFileError, match="from 2 exports"):
        load(raw("deepeval_latest.json").replace(b"STAMP", b"OTHER", 1))


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("promptfoo.jsonl", ({"equals": 1}, "repeat", "{{q}}", 25, 0)),
        ("deepeval_latest.json", ({"Exact Match": 1}, None, None, None, None)),
    ],
)
def test_a_trial_keeps_what_the_tool_tells_of_it(load, name, wanted):
    trial = load(raw(name), whole=True).trials[0]
    assert (trial.scores, trial.provider, trial.prompt, trial.latency_ms, trial.cost) == wanted


def test_an_inspect_trial_keeps_each_score_and_the_cost_of_its_own_model(load):
    usage = {"mockllm/model": {"total_cost": 0.25}, "judge/model": {"total_cost": 9}}
    scores = {"match": {"value": "C"}, "rubric": {"value": {"tone": 0.5}}}
    [trial] = load(inspect_log(scores=scores, model_usage=usage, total_time=1.5), whole=True).trials
    assert trial.scores == {"match": 1, "rubric.tone": 0.5}
    assert (trial.provider, trial.latency_ms, trial.cost) == ("mockllm/model", 1500, 0.25)


BROKEN = {"pass": False, "score": 0, "metadata": {"graderError": True}, "assertion": {"type": "llm-rubric"}}
MET = {"pass": True, "score": 1, "assertion": {"type": "contains"}}
UNMET = {"pass": False, "score": 0, "assertion": {"type": "equals"}}


@pytest.mark.parametrize(
    ("parts", "test", "verdicts"),
    [
        ([BROKEN], {}, []),
        ([BROKEN, MET], {}, []),
        ([BROKEN, UNMET], {}, [False]),
        ([BROKEN, UNMET], {"threshold": 0.5}, []),
        ([BROKEN, UNMET | {"assertion": {"type": "equals", "weight": 0}}], {}, []),
        ([{"pass": False, "componentResults": [BROKEN, UNMET]}, BROKEN, UNMET], {}, []),
    ],
)
def test_a_broken_promptfoo_grader_fails_no_case(load, parts, test, verdicts):
    row = promptfoo_row(success=False, failureReason=1, gradingResult={"componentResults": parts}, testCase=test)
    trials = load(row, whole=True).trials
    assert [(trial.passed, trial.scores) for trial in trials] == [(passed, {"equals": 0}) for passed in verdicts]


def part(kind, reason, passed=False):
    return {"pass": passed, "score": int(passed), "reason": reason, "assertion": {"type": kind}}


@pytest.mark.parametrize(
    ("parts", "verdicts"),
    [
        ([part("context-faithfulness", "API error: 503 Service Unavailable")], []),
        ([part("not-context-faithfulness", "Could not parse context-faithfulness verdicts")], []),
        ([part("context-faithfulness", "Faithfulness 0.00 is < 0.5")], [False]),
        ([part("similar", "API call error: fetch failed")], []),
        ([part("not-similar", "API call error: fetch failed", passed=True)], []),
        ([part("similar:euclidean", "Distance 0.90 is greater than threshold 0.5")], [False]),
        ([part("javascript", "Custom function threw error: fetch failed")], []),
        ([part("javascript", "Caseline gives no verdict: the reply has an unknown shape."), UNMET], []),
        ([part("javascript", "Custom function returned false\nthrow 'Caseline gives no verdict'")], [False]),
    ],
)
def test_a_promptfoo_outage_that_only_the_reason_shows_is_no_result(load, parts, verdicts):
    success = all(one["pass"] for one in parts)
    row = promptfoo_row(success=success, failureReason=int(not success), gradingResult={"componentResults": parts})
    assert [trial.passed for trial in load(row).trials] == verdicts


@pytest.mark.parametrize(
    ("changes", "verdicts"),
    [
        ({"error": {"message": "RateLimitError"}}, []),
        ({"output": {"completion": "", "error": "overloaded"}}, []),
        ({"limit": {"type": "time", "limit": 30}}, []),
        ({"limit": {"type": "message", "limit": 30}}, [False]),
    ],
)
def test_an_inspect_sample_that_was_scored_after_an_outage_is_no_result(load, changes, verdicts):
    log = inspect_log(scores={"match": {"value": "I"}}, **changes)
    assert [trial.passed for trial in load(log).trials] == verdicts


def test_a_deepeval_metric_that_judged_the_empty_output_of_a_crash_fails_no_case(load):
    marks = {"case_id": "c", "caseline_error": "the model raised TimeoutError"}
    case = {"success": False, "metadata": marks, "metricsData": [{"name": "a", "success": False, "score": 0}]}
    assert load({"testRunData": {"testCases": [case]}}).ungraded == 1


def test_one_eval_has_one_key_in_each_format(load):
    [key] = {load(raw(name), whole=True).key for name in ("promptfoo.json", "promptfoo.jsonl")}
    assert key is not None


@pytest.mark.parametrize(
    ("more", "verdicts"),
    [
        ({"expectationsData": {"success": False, "score": 0.5}}, [False]),
        ({"expectationsData": {"success": False, "error": "timeout"}}, []),
        ({"expectationsData": {"success": False}, "metricsData": []}, [False]),
        ({}, [False]),
    ],
)
def test_a_failed_deepeval_case_never_passes(load, more, verdicts):
    case = {"name": "c", "success": False, "metricsData": [{"name": "a", "success": True, "score": 1}]} | more
    assert [trial.passed for trial in load({"testRunData": {"testCases": [case]}}).trials] == verdicts


def test_deepevals_link_names_the_file_with_the_data(load):
    with pytest.raises(UnreadableFileError, match=r"Give `\.latest_run_full\.json`"):
        load({"testRunLink": "https://example.com/run"})
