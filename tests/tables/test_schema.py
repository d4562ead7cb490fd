from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from bagwise.tables.schema import Schema

DAYS = pd.Series(pd.to_datetime(["1970-01-02", None, "2001-09-09"]))
SECONDS = [86_400, np.nan, 999_993_600]
SPANS = pd.Series(pd.to_timedelta(SECONDS, "s"))


def encoded(column):
    table = pd.DataFrame({"x": column})
    return Schema.learn(table).encode(table)[:, 0]


@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        DAYS.dt.date,
        DAYS.astype(object),
        DAYS.dt.to_period("D"),
        DAYS.dt.to_period("D").astype(object),
        DAYS.astype("timestamp[ns][pyarrow]"),
        DAYS.astype("date32[pyarrow]"),
        DAYS.dt.tz_localize("UTC").astype(pd.ArrowDtype(pa.timestamp("s", "Asia/Tokyo"))),
        SPANS,
        SPANS.astype(object),
        SPANS.astype("duration[ns][pyarrow]"),
        pd.Series([Decimal(86_400), None, Decimal(999_993_600)]),
        pd.Series([86_400, None, 999_993_600], dtype=pd.ArrowDtype(pa.decimal128(22, 2))),
    ],
    ids=lambda column: str(column.dtype),
)
def test_a_quantity_is_the_same_number_however_pandas_holds_it(column):
    np.testing.assert_array_equal(encoded(column), SECONDS)


def test_dates_reach_the_year_9999():
    assert list(encoded(np.array(["9999-12-31"], "M8[us]"))) == [253_402_214_400]


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_fractions_of_a_second_round_as_in_nanoseconds(unit):
    milliseconds = np.random.default_rng(0).integers(2 * 10**12, size=1000)
    times = milliseconds.astype("M8[ms]").astype(f"M8[{unit}]")
    since = pd.Series(times).dt.as_unit("ns") - pd.Timestamp(0)
    np.testing.assert_array_equal(encoded(times), since.dt.total_seconds())


def test_a_model_that_took_dates_as_levels_still_does():
    schema = Schema(1, ["x"], {0: ["2001-09-09", "1970-01-02"]})
    assert list(schema.encode(pd.DataFrame({"x": DAYS.dt.date}))[:, 0]) == [2, 0, 1]


def test_levels_are_matched_by_name_whichever_table_came_before():
    first = pd.DataFrame({"x": pd.Categorical(["b", "a", None])})
    renamed = first.assign(x=first["x"].cat.rename_categories(["b", "c"]))
    schema = Schema.learn(first)
    for table, codes in [(first, [1, 2, 0]), (first[1:], [2, 0]), (renamed, [0, 1, 0])] * 2:
        assert list(schema.encode(table)[:, 0]) == codes
