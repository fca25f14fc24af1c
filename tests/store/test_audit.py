"""`verify` catches and names any damage to the store."""

import sqlalchemy as sa

from lineage_dagster.spec.address import Address
from lineage_dagster.store import schema, verify


def prepared(work):
    work.define_memo()
    work.lineage("run")
    work.lineage("edit", "risks", "--file", work.write("x", "Mine " * 5000))
    work.lineage("run")


def change(store, statement):
    with store.database.writing() as connection:
        connection.execute(statement)


def rows(store, table):
    with store.database.reading() as connection:
        return [dict(row) for row in connection.execute(table.select()).mappings()]


def flipped(data):
    if isinstance(data, str):
        return flipped(data.encode()).decode()
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


def test_one_changed_byte_or_one_removal_is_named(work, store_url):
    prepared(work)
    with work.session() as session:
        store = session.store
        assert verify.verify(store).problems == []
        for table, column in ((schema.values, "data"), (schema.records, "body")):
            for row in rows(store, table):
                this = table.c.digest == row["digest"]
                change(store, table.update().where(this).values({column: flipped(row[column])}))
                assert any(
                    row["digest"][:12] in one and "altered" in one for one in verify.verify(store).problems
                )
                change(store, table.delete().where(this))
                assert any(
                    row["digest"][:12] in one and "removed" in one for one in verify.verify(store).problems
                )
                change(store, table.insert().values(row))
        change(store, schema.choices.update().values(record=rows(store, schema.choices)[0]["record"]))
    assert "lineage_choices was altered" in work.lineage("verify", status=1).stdout


def test_a_head_moved_back_needs_the_kept_digest(work):
    prepared(work)
    kept = work.json("verify")["head"]
    work.lineage("verify", "--expect", kept)
    with work.session() as session:
        earlier = session.store.versions.head(Address("memo")).previous
        change(
            session.store, schema.heads.update().where(schema.heads.c.asset == "memo").values(record=earlier)
        )
    assert "cannot tell" in work.lineage("verify").stderr
    assert "cut or rewritten" in work.lineage("verify", "--expect", kept, status=1).stdout


def test_history_verifies_with_a_value_blanked(work):
    prepared(work)
    kept = work.json("verify")["head"]
    with work.session() as session:
        old = session.store.versions.head(Address("notes")).value
        change(
            session.store, schema.values.update().where(schema.values.c.digest == old).values(data=sa.null())
        )
    assert "was erased" in work.lineage("verify", "--expect", kept).stdout
    work.lineage("export", "bundle")
    assert "is blanked or missing" not in work.lineage("import", "bundle").output
