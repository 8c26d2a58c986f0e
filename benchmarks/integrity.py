"""What hashes and erasure cost on 200,000 cases, beside the first release, which is taken from git."""

import itertools
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks import projects
from benchmarks.measure import Bench, python, ratio, run, show

FIRST_RELEASE = "c642593"
COMMAND = "import sys; sys.path.insert(0, {code!r}); from pipelines.cli import main; main()"
IDS = "import caseline; open({out!r}, 'w').write(' '.join(caseline.open({project!r}).dataset('d').frame()['id'][:99]))"


def measure(bench: Bench) -> None:
    settings = {"d": projects.dataset(projects.rows(bench, 200_000))}
    importing = bench.median(*projects.first_run(bench, 200_000))
    project, old_project = bench.folder / "p", bench.folder / "old"
    released = [*python(COMMAND.format(code=str(_first_release(bench)))), "--project", old_project]
    run([*released, "init"])
    for name in ("caseline.yaml", *(f"datasets/{key}.yaml" for key in settings)):
        (old_project / name).write_bytes((project / name).read_bytes())
    run([*released, "run"])
    run(python(IDS.format(out=str(bench.folder / "ids"), project=str(project))))
    ids, answers = (bench.folder / "ids").read_text().split(), itertools.count()

    old_edit = [*released, "case", "edit", "d", ids[0], "--expected", ""]
    edit = projects.command(project, "case", "edit", "d", ids[0], "--expected", "")
    before, now = Bench(bench.folder, 3 * bench.repeats).side_by_side(
        (old_edit, lambda: old_edit.__setitem__(-1, next(answers))),
        (edit, lambda: edit.__setitem__(-1, next(answers))),
    )
    erase = projects.command(project, "erase", "d", "--yes", "")
    verifying, erasing = bench.side_by_side(
        (projects.command(project, "verify"), lambda: None),
        (erase, lambda: erase.__setitem__(-1, ids.pop())),
    )
    show("Import 200,000 rows", importing)
    show("One edit in the first release", before)
    show("One edit", now, ratio(now, before, "the first release", 1.15))
    show("`verify`", verifying, ratio(verifying, importing, "the import", 1))
    show("Erase one case", erasing, ratio(erasing, importing, "the import", 1))


def _first_release(bench: Bench) -> Path:
    code, archive = bench.folder / "first-release", bench.folder / "first-release.tar"
    subprocess.run(["git", "archive", "-o", archive, FIRST_RELEASE], cwd=Path(__file__).parents[1], check=True)
    shutil.unpack_archive(archive, code)
    run([sys.executable, "-m", "compileall", "-q", code])
    return code
