from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest

from bagwise import read_table
from bagwise.tables import read
from bagwise.tables.options import Filter, ReadOptions
from bagwise.tables.rows import Selection

WRITTEN = [f"0.{i:03}" for i in range(1, 200)]
STORED = {
    "float32": pa.array(map(float, WRITTEN), pa.float32()),
    "decimal": pa.array(map(Decimal, WRITTEN)),
    "long decimal": pa.array(map(Decimal, WRITTEN), pa.decimal128(38, 18)),
    "percent": pa.array(f"{i / 10}%" for i in range(1, 200)),
}


@pytest.fixture(params=STORED)
def path(request, tmp_path):
    pyarrow.parquet.write_table(pa.table({"x": STORED[request.param]}), tmp_path / "t.parquet")
    return tmp_path / "t.parquet"


def test_a_filter_meets_a_number_however_it_was_rounded(path):
    columns = read.read_columns(read.read_cells(path, ReadOptions()), ReadOptions())

    def kept(**rule):
        return Selection("t", columns, "x", [Filter(column="x", **rule)]).rows.tolist()

    for row, number in enumerate(map(float, WRITTEN)):
        assert kept(min=number, max=number) == kept(one_of=[number]) == [row]
        assert row not in kept(above=number) + kept(below=number) + kept(none_of=[number])


def test_a_marker_meets_a_number_however_it_was_rounded(path):
    missing = read_table(path, missing=[*map(float, WRITTEN[1:])]).x.isna()
    assert missing.tolist() == [False] + [True] * 198
