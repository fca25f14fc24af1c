"""The tables. `values` and `records` are immutable content; the others point into them.

Every name has a prefix, so that the store can share a database with Dagster.
"""

import sqlalchemy as sa

metadata = sa.MetaData()

SHARED = ""
"""The namespace of the choices that every namespace starts from."""


def _key(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text, primary_key=True)


def _text(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=False)


format_number = sa.Table("lineage_format", metadata, sa.Column("number", sa.Integer, nullable=False))

values = sa.Table(
    "lineage_values",
    metadata,
    _key("digest"),
    _text("kind"),
    sa.Column("compressed", sa.Boolean, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=True),  # NULL once blanked
)

# A large value's row lists its pieces, which other values may share.
pieces = sa.Table(
    "lineage_pieces", metadata, _key("digest"), sa.Column("data", sa.LargeBinary, nullable=False)
)

records = sa.Table("lineage_records", metadata, _key("digest"), _text("kind"), _text("body"))

# Content that is linked to but was never brought here, so that `verify` does not call it removed.
left_out = sa.Table("lineage_left_out", metadata, _key("digest"))

# What earlier versions link to and a person has pruned.
pruned = sa.Table("lineage_pruned", metadata, _key("digest"))

choices = sa.Table("lineage_choices", metadata, _key("key"), _key("namespace"), _text("record"))

heads = sa.Table(
    "lineage_heads", metadata, _key("namespace"), _key("asset"), _key("partition"), _text("record")
)

decisions = sa.Table(
    "lineage_decisions",
    metadata,
    _key("namespace"),
    _key("asset"),
    _key("partition"),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    _text("record"),
)

# The version that each run put out, so that its later steps read that one and no other run's.
outputs = sa.Table(
    "lineage_outputs",
    metadata,
    _key("run"),
    _key("asset"),
    _key("partition"),
    _text("namespace"),
    _text("record"),
    _text("spent"),
    _text("saved"),
)

# Recording under a name again adds a number, and replaces nothing.
traces = sa.Table(
    "lineage_traces",
    metadata,
    _key("namespace"),
    _key("name"),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    _text("record"),
)

# The exchanges of each trace, and its end.
trace_parts = sa.Table("lineage_trace_parts", metadata, _key("trace"), _key("record"))

budgets = sa.Table(
    "lineage_budgets",
    metadata,
    _key("run"),
    sa.Column("calls", sa.BigInteger, nullable=False),
    sa.Column("nanodollars", sa.BigInteger, nullable=False),
)

# The calls that are on their way, and the runs that are alive. A batch's claim has no end.
claims = sa.Table(
    "lineage_claims", metadata, _key("key"), _text("holder"), sa.Column("ends", sa.Float, nullable=True)
)

# Each `max_tokens` that was ever asked with, by a digest of the request's other settings.
limits = sa.Table(
    "lineage_limits",
    metadata,
    _key("settings"),
    sa.Column("max_tokens", sa.BigInteger, primary_key=True, autoincrement=False),
)
