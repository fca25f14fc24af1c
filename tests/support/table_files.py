"""One small table, and the reading of a table file."""

import re

import pytest

from lineage_dagster.errors import DataError
from lineage_dagster.files.tables import TableOptions, read_table
from lineage_dagster.spec.values.value import Value

CLEAN = 'id,full name,score\n007,"Núñez, José",1.10\n008,NA,\n'
TABLE = {"id": ["007", "008"], "full_name": ["Núñez, José", "NA"], "score": ["1.10", ""]}


def read(path, **options):
    names, columns = read_table(path, TableOptions(**options))
    Value.of_columns(names, columns)  # whatever is read can be stored
    return dict(zip(names, columns, strict=True))


def refused(message, error=DataError):
    return pytest.raises(error, match=re.escape(message))
