import json

import pytest

from caseline.core.settings.traces import Redaction
from caseline.ingest.traces.redaction import redactor

redact = redactor(Redaction(patterns=[r"\bCUST-\d+", r"CORP\\\w+"]))
KEY = "sk-proj-" + "a1" * 12
SAMPLES = [
    ("Mail zoë.o'neil+x@mail.example.com.", "Mail [email]."),
    ("Call +44 20 7946 0958, (415) 555-0132 or 020 7946 0958", "Call [phone], [phone] or [phone]"),
    ("Card 4111 1111 1111 1111 or 378282246310005", "Card [card] or [card]"),
    (f"Key {KEY}, Bearer " + "b2" * 12, "Key [api_key], Bearer [api_key]"),
    ("Mine is\nCUST-17", "Mine is\n[redacted]"),
    (f"key:\n{KEY}\t415-555-0132\r\nbob@example.com", "key:\n[api_key]\t[phone]\r\n[email]"),
    (f"电话是415-555-0132密钥{KEY}请发到bob@example.com谢谢", "电话是[phone]密钥[api_key]请发到[email]谢谢"),
    ("To 用户@example.com or иван@пример.рф", "To [email] or [email]"),
    ("Order 1234567890123456 of 01-02-2026 at 10:30, v1.2.3, 4.99", None),
    ("npm install left-pad@1.3.0\n@maria.lopez", None),
]


@pytest.mark.parametrize(("text", "redacted"), SAMPLES)
def test_a_text_is_redacted_alike_inside_json(text, redacted):
    def nested(value):
        return json.dumps({"body": json.dumps({"question": value})})

    assert redact(text) == (redacted or text)
    assert redact(nested(text)) == nested(redacted or text)
    assert redact(nested(text)[:-5]) == nested(redacted or text)[:-5]


def test_a_pattern_may_match_a_backslash():
    assert redact(r"I am CORP\tom") == "I am [redacted]"
