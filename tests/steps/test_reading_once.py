"""`lineage run` plans first, and then takes over what that plan has read."""

import pytest

from lineage_dagster.engine.makers.source import SourceMaker

SOURCES = pytest.mark.parametrize("source", ['table_asset("t", "t.csv")', 'document_asset("t", "*.csv")'])


@pytest.fixture
def readings(monkeypatch):
    made, read = [], SourceMaker._read_in_users_words
    monkeypatch.setattr(SourceMaker, "_read_in_users_words", lambda maker: made.append(1) or read(maker))
    return made


@SOURCES
def test_a_changed_source_is_read_once(work, readings, source):
    work.define(f"defs = ld.definitions([ld.{source}])")
    for count, word in enumerate(["first", "second"], 1):
        work.write("t.csv", f"id,text\n1,{word}\n")
        work.lineage("run")
        assert len(readings) == count and word in work.lineage("show", "t").output
    work.lineage("verify")


@SOURCES
def test_so_is_one_that_is_refused(work, readings, source):
    work.define(f"defs = ld.definitions([ld.{source}])")
    work.write("t.csv", "id,text\n1,a\0b\n")
    assert "is not plain text" in work.lineage("run", status=1).output and len(readings) == 1
    work.write("t.csv", "id,text\n1,mended\n")
    work.lineage("run")
    assert "mended" in work.lineage("show", "t").output
