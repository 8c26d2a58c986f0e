"""Image columns."""

import base64
import json
import shutil

import pytest

from tests.evals.exports.test_formats import PNG
from tests.workbench import Workbench

PICTURED = {"id": "id", "q": "input", "photo": {"role": "input", "kind": "image"}, "a": "output"}
URL = "https://images.invalid/cat.png"


def upload(bench, photos, **settings):
    rows = [{"id": f"r{n}", "q": f"What is {n}?", "photo": photo, "a": "a dot"} for n, photo in enumerate(photos)]
    bench.upload(rows, PICTURED, "data/a.csv", **settings)
    (bench.root / "data/dot.png").write_bytes(PNG)


@pytest.mark.integration
def test_an_image_is_stored_once_and_an_old_version_keeps_its_own(bench, cli):
    upload(bench, ["dot.png", ".\\dot.png", "data:image/png;base64," + base64.b64encode(PNG).decode(), URL, ""])
    bench.build()
    first, second, third, linked, none = (case["input"]["photo"] for case in bench.cases().values())
    assert first == second == third and (linked, none) == (URL, "")
    assert [path.read_bytes() for path in (bench.root / "store/images").iterdir()] == [PNG]
    (bench.root / "data/dot.png").write_bytes(PNG + b"changed")
    bench.build()
    assert bench.version() == 7 and bench.cases()["r0"]["input"]["photo"] != first
    cli("export", "d", "--format", "inspect", "--version", 5, "--out", "old/x.jsonl")
    assert [path.read_bytes() for path in (bench.root / "old/images").iterdir()] == [PNG]


@pytest.mark.parametrize(
    ("photo", "problem"),
    [
        ("../outside.png", "leaves the upload's folder"),
        ("link.png", "leaves the upload's folder"),
        ("/outside.png", "leaves the upload's folder"),
        ("file:///outside.png", "leaves the upload's folder"),
        ("absent.png", "no such image"),
        ("a.csv", "not an image"),
        ("data:image/png;base64,aGVsbG8=", "not an image"),
    ],
)
def test_a_cell_that_is_no_image_beside_the_upload_is_refused(bench, photo, problem):
    upload(bench, ["dot.png", photo])
    (bench.root / "outside.png").write_bytes(PNG)
    (bench.root / "data/link.png").symlink_to(bench.root / "outside.png")
    (error,) = bench.load().errors
    assert "Column `photo`, row 3" in error and problem in error and bench.version() == 0


def test_an_image_that_arrives_late_is_noticed(bench):
    upload(bench, ["dot.png", "late.png"])
    assert bench.load().errors
    (bench.root / "data/late.png").write_bytes(PNG)
    assert not bench.load().errors and bench.version() == 2


@pytest.mark.integration
def test_the_full_record_imports_again_with_nothing_lost(bench, cli):
    rows = [
        {
            "id": f"r{n}",
            "q": [{"role": "user", "content": f"é\u2028{n}"}],
            "photo": "dot.png",
            "a": answer,
            "id2": 10**30,
        }
        | {"why": "tone" if n % 2 else "", "q2": {"deep": [1.0, None]}}
        for n, answer in enumerate([0, False, "007", None, {"k": 1}] * 4)
    ]
    bench.upload(rows, PICTURED | {"why": "failure_class", "q2": {"as": "q"}}, "a.jsonl", holdout=30)
    (bench.root / "dot.png").write_bytes(PNG)
    bench.load()
    cli("export", "d", "--format", "risicare", "--split", "all", "--cases", "all", "--out", "out/all.jsonl")
    cli("import", "out/all.jsonl", "--dataset", "copy", "--format", "inspect")

    def unnumbered(key):
        return {id_: json.dumps(case | {"version": 0}) for id_, case in bench.cases(key).items()}

    assert unnumbered("copy") == unnumbered("d") and any(bench.sides("copy").values())
    assert bench.snapshot("copy").shape.images == ("photo",)


@pytest.mark.integration
def test_a_copy_of_the_project_watches_its_own_images(bench, tmp_path):
    upload(bench, ["dot.png", "dot.png"])
    bench.build()
    copy = Workbench(shutil.copytree(bench.root, tmp_path / "copy"))
    (copy.root / "data/dot.png").write_bytes(PNG + b"changed")
    copy.build()
    assert copy.version() == 4
