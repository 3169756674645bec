"""The same text, however short, comes back from each encoding that is read."""

import random
from pathlib import Path

import pytest

from borrowspec.spec.files import read_text

WESTERN = "äöüßéèêçñØåŠœ€–“”µ±½\u00a0"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_short_texts(encoding):
    draw = random.Random(5)
    signs = WESTERN if encoding == "cp1252" else WESTERN + "−Пи試験"
    texts = [*signs, *(f"study,n\n{draw.choice(signs)}a{draw.choice(signs)},1\n" for _ in range(60)), "", "+AGE-"]
    for text in texts:
        Path("t").write_bytes(text.encode(encoding))
        assert read_text(Path("t"), 1000) == text


def test_one_accent_far_into_a_file_decides():
    text = "Alder,23,107\n" * 50_000 + "Müller,1,9\n"
    for encoding in ("utf-8", "cp1252"):
        Path("t").write_bytes(text.encode(encoding))
        assert read_text(Path("t"), 10**6) == text


def test_a_comment_in_another_encoding_leaves_the_rest_readable():
    Path("t").write_bytes("title: A # 試験、計画\n".encode("shift_jis"))
    assert read_text(Path("t"), 1000).startswith("title: A # ")
