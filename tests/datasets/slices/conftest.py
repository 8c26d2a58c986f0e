import pytest

from tests.workbench import WITH_ID

LANGUAGES = ("de", "en", "en", "fr")


def tickets(count, start=0):
    """Six in ten are `billing`, three `login` and one `spam`. Every fifth has no language."""
    return [
        {
            "id": f"r{n}",
            "q": f"question {n}",
            "a": "billing" if n % 10 < 6 else "login" if n % 10 < 9 else "spam",
            "language": LANGUAGES[n % 4] if n % 5 else "",
            "level": n % 12,
        }
        for n in range(start, start + count)
    ]


SLICES = {"german": {"where": {"language": "de"}}, "smoke": {"sample": 10, "stratify": "label"}}
GERMAN = {"r4", "r8", "r12", "r16", "r24", "r28", "r32", "r36"}


@pytest.fixture
def sliced(bench):
    bench.upload(tickets(40), WITH_ID, slices=SLICES, exports=[], near_duplicates=False, split={"seed": 1})
    bench.load()
    return bench
