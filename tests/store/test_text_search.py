"""A text that is to be erased is found however it was encoded."""

import gzip
import json

import pytest

from lineage_dagster.store.text_search import SoughtText


@pytest.mark.quick
@pytest.mark.parametrize(
    "data",
    [
        'ZOË "o\'neil"'.encode(),
        json.dumps(json.dumps('Zoë\n"O\'Neil"')).encode(),
        'Zoe\u0308 ""O\'Neil""'.encode(),
        b"Zo&euml; &quot;O&#39;Neil&quot;",
        b"q=Zo%C3%AB+%22O%27Neil%22",
        'Zoë "O\'Neil"'.encode("cp1252"),
        'Zoë "O\'Neil"'.encode("utf-16"),
        gzip.compress('Zoë "O\'Neil"'.encode(), mtime=0),
    ],
)
def test_a_text_is_found_in_any_spelling(data):
    assert SoughtText('Zoë "O\'Neil"').is_in_bytes(data) and not SoughtText("Zoë Smith").is_in_bytes(data)


@pytest.mark.quick
def test_a_number_is_not_found_in_a_hash():
    digest = "4711" * 16
    assert not SoughtText("4711").is_in(f'["{digest}"]')
    assert SoughtText("4711").is_in(f'["{digest}", 4711]') and SoughtText(digest).is_in(f'["{digest}"]')
