"""An image dataset in the real tools, after its export has moved."""

import json

import pytest

from tests.evals.exports.test_formats import PNG_URI
from tests.ingest.sources.test_images import upload
from tests.integration import eval_tools

pytestmark = pytest.mark.integration


def test_the_three_tools_get_the_image(bench, tmp_path):
    from inspect_ai.log import read_eval_log

    upload(bench, ["dot.png"] * 2, split={"train": 1})
    bench.build()
    moved = (bench.root / "exports/d").rename(tmp_path / "moved")
    (bench.root / "store").rename(tmp_path / "elsewhere")

    (file,) = eval_tools.run_promptfoo(moved / "promptfoo", tmp_path / "p")
    outputs = [row["prompt"]["raw"] for row in json.loads(file.read_bytes())["results"]["results"]]
    assert len(outputs) == 2 and all(PNG_URI in output for output in outputs)

    (file,) = eval_tools.run_inspect(moved / "inspect", tmp_path / "i")
    samples = read_eval_log(str(file), resolve_attachments=True).samples
    assert [part.image for s in samples for part in s.messages[0].content if part.type == "image"] == [PNG_URI] * 2

    loaded = json.dumps(eval_tools.load_deepeval(moved / "deepeval", tmp_path / "d"))
    assert loaded.count(str(moved / "deepeval/images")) >= 2
