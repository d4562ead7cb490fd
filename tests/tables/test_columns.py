import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bagwise import BagwiseError, read_table


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12,345", "7"], [1234.5, 12345, 7]),
        (["1.234,5", "12.345", "0,5"], [1234.5, 12345, 0.5]),
        (["1\u00a0234,5", "12 345"], [1234.5, 12345]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["(5)", "6-", "−7", "+8", "１２"], [-5, -6, -7, 8, 12]),
        (["$1,200.50", "-$3", "($4)", "$-5", "6"], [1200.5, -3, -4, -5, 6]),
        (["1,5 €", "(2 €)"], [1.5, -2]),
        (["15%", "2.5 %", "0.5"], [0.15, 0.025, 0.5]),
        ([f"{i} kg" for i in range(12)], range(12)),
        (["1", "NA", "?", "-", "None", "", "n/a", "#N/A"], [1] + [np.nan] * 7),
        (["18:30", "6:15 pm", "12:00 AM", "06.45.00"], [18.5, 18.25, 0, 6.75]),
    ],
)
def test_numbers_as_people_write_them(column, cells, values):
    np.testing.assert_array_equal(column(cells), values)


@settings(max_examples=60)
@given(
    cents=st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5),
    marks=st.sampled_from([(".", ","), (",", "."), (",", " "), (".", "'"), (",", ""), (".", "")]),
    negative=st.sampled_from(["-{}", "({})", "{}-", "−{}"]),
    separator=st.sampled_from(",;\t"),
)
def test_amounts_in_any_convention_are_read_back(column, cents, marks, negative, separator):
    def written(amount):
        text = f"{abs(amount) / 100:,.2f}".translate(dict(zip(b".,", marks, strict=True)))
        return negative.format(text) if amount < 0 else text

    assert column(map(written, cents), separator=separator).tolist() == [c / 100 for c in cents]


@pytest.mark.parametrize(("cell", "separator"), [("1,234", ","), ("1,234", ";"), ("1.234", ";")])
def test_decimals_or_thousands_is_asked_not_guessed(column, cell, separator):
    with pytest.raises(BagwiseError, match=rf"line 3, column 'x': '{cell}'.*data\.decimal"):
        column(["5", cell], separator=separator)
    as_decimal, other = cell[1], {".": ",", ",": "."}[cell[1]]
    assert column(["5", cell], separator=separator, decimal=as_decimal)[1] == 1.234
    assert column(["5", cell], separator=separator, decimal=other)[1] == 1234


@pytest.mark.parametrize("bad", ["about 5", "14.6 9", "5 kg", "1,5", "10²", "<0.1", "1.2.3"])
@pytest.mark.parametrize("n_good", [3, 3000])
def test_one_bad_cell_is_named_and_never_makes_a_category(column, bad, n_good):
    cells = [*(f"{i}.5" for i in range(n_good)), "", bad, "1.5"]
    with pytest.raises(BagwiseError, match=f"line {n_good + 3}, column 'x': '{bad}' is not a num"):
        column(cells)
    assert column(cells, missing=[bad]).isna().sum() == 2


def test_a_frequent_word_among_measurements_is_named_too(column):
    with pytest.raises(BagwiseError, match="'unknown' is not a number"):
        column([*range(30), *["unknown"] * 40])


@pytest.mark.parametrize(
    "levels",
    [
        ["2", "3", "4", "5more"],
        ["3G", "4G", "5G"],
        ["NA", "None", "x"],
        ["1.2.10", "1.3.11"],
        ["10.10.100", "10.11.200"],
    ],
)
def test_text_stays_levels(column, levels):
    assert column(levels * 4).tolist() == levels * 4


def test_declared_markers_match_by_value_and_by_column(column):
    assert column(["-200,0", "1,5", "-200"], missing=[-200]).isna().tolist() == [True, False, True]
    assert column(["-99,90", "1,5"], missing=["-99,9"]).isna().tolist() == [True, False]
    assert column(["0.000", "1"], missing={"X": 0}).isna().tolist() == [True, False]
    assert column(["0", "1"], missing={"n": 0}).tolist() == [0, 1]
    assert column(["NA", "EU", "?"], missing="NA").isna().tolist() == [True, False, True]


def test_types_overrule_the_likeliest_kind(column):
    assert column(["007", "1.0", "1"], types={"x": "category"}).tolist() == ["007", "1", "1"]


@pytest.mark.parametrize("odd", ["yes", "Yes."])
def test_near_spellings_are_asked_about(column, odd):
    cells = ["Yes", "No", odd, "Yes"]
    with pytest.raises(BagwiseError, match=rf"line 4.*'{odd}' differs from 'Yes'.*letter_case"):
        column(cells)
    assert column(cells, letter_case="merge").tolist() == ["Yes", "No", "Yes", "Yes"]
    assert column(cells, letter_case="keep").tolist() == cells


def test_what_only_saving_changed_is_one_level(column):
    assert column(["TRUE", "true", "ｒｅｄ", "red"]).tolist() == ["true", "true", "red", "red"]


DATE_FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y"]
DATE_FORMATS += ["%B %d, %Y", "%A, %d %B %Y", "%Y年%m月%d日"]


@settings(max_examples=80)
@given(
    moments=st.lists(
        st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1)), max_size=4
    ),
    date=st.sampled_from(DATE_FORMATS),
    clock=st.sampled_from(["", " %H:%M", "T%H:%M:%S", " %I:%M:%S %p", " %H:%M:%S+05:30"]),
)
def test_dates_in_any_spelling_agree_with_strptime(column, moments, date, clock):
    cells = [m.strftime(date + clock) for m in [*moments, datetime.datetime(2024, 1, 31)]]
    form = (date + clock).replace("+05:30", "%z")
    expected = pd.to_datetime([datetime.datetime.strptime(c, form) for c in cells], utc=True)
    assert column(cells).tolist() == expected.tz_localize(None).tolist()


@pytest.mark.parametrize(
    ("cell", "date"),
    [
        ("45322", "2024-01-31"),
        ("20240131", "2024-01-31"),
        ("1706659200", "2024-01-31"),
        ("31st Jan 24", "2024-01-31"),
        ("1/31/99", "1999-01-31"),
        ("2024-03", "2024-03-01"),
        ("March 2024", "2024-03-01"),
    ],
)
def test_other_ways_to_write_a_date(column, cell, date):
    assert column([cell], name="orderDate").tolist() == [pd.Timestamp(date)]


def test_a_number_is_a_date_only_under_a_date_s_name(column):
    assert column(["45322"], name="updates").tolist() == [45322]


def test_the_order_of_day_and_month_is_asked_not_guessed(column):
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(BagwiseError, match=r"line 3.*'01/02/2024'.*date_order to dmy or mdy"):
        column(cells)
    assert column(cells, date_order="dmy")[1] == pd.Timestamp("2024-02-01")
    assert column(cells, date_order="mdy")[1] == pd.Timestamp("2024-01-02")


def test_a_two_digit_year_in_front_is_not_taken_for_a_day(column):
    days = pd.date_range("2024-01-01", periods=60)
    assert column(days.strftime("%d/%m/%y")).tolist() == days.tolist()
    with pytest.raises(BagwiseError, match="date_order to dmy or ymd"):
        column(days.strftime("%y/%m/%d")[:28])


def test_a_day_that_the_calendar_lacks_is_named(column):
    with pytest.raises(BagwiseError, match=r"line 4.*'2023-02-29' is not a date"):
        column(["2023-02-27", "2023-02-28", "2023-02-29"])


@pytest.mark.parametrize("name", ["Steps per day", "kWh/day", "7_day_total", "nextDaySales"])
def test_an_amount_for_a_day_is_not_a_date(column, name):
    assert column(["12000", "45322"], name=name).tolist() == [12000, 45322]


@pytest.mark.parametrize("name", ["day", "order_day", "day_key", "upper_day", "valid_to_date"])
def test_numbers_taken_for_dates_by_their_name_are_noted(column, name):
    (note,) = column(["45322"], name=name).attrs["notes"]
    assert f"numbers in {name!r} as dates" in note
    assert not column(["45322"], name=name, types={name: "date"}).attrs["notes"]


@pytest.mark.parametrize("cells", [["0001-01-01", "2024-01-31"], ["01/01/0001", "31/01/2024"]])
def test_a_year_of_four_digits_is_never_given_a_century(column, cells):
    assert column([*cells, "NA"]).dt.year.tolist()[:2] == [1, 2024]


@pytest.mark.parametrize("cell", ["1900-01-01 00:00:00", "1 Jan 1900"])
def test_a_declared_date_matches_by_value(column, cell):
    assert column([cell, "2024-01-31"], missing="1900-01-01").isna().tolist() == [True, False]


def test_a_named_month_between_short_numbers_follows_the_date_order(column):
    assert column(["24-Jan-31"], date_order="ymd")[0] == pd.Timestamp("2024-01-31")
    assert column(["24-Jan-31"], date_order="mdy")[0] == pd.Timestamp("2031-01-24")
    for sure in ["31 Jan 2024"], ["31st Jan 24"], ["31-Jan-24", "1-Feb-24"]:
        assert column(sure, date_order="ymd")[0] == pd.Timestamp("2024-01-31")


@pytest.mark.parametrize("start", ["2024-01-01", "1999-01-01"])
def test_a_year_before_a_named_month_is_not_taken_for_a_day(column, start):
    days = pd.date_range(start, periods=60)
    with pytest.raises(BagwiseError, match="date_order to dmy or ymd"):
        column(days.strftime("%y-%b-%d"))
    assert column(days.strftime("%y-%b-%d"), date_order="ymd").tolist() == days.tolist()


@pytest.mark.parametrize("step", ["D", "MS", "ME"])
def test_a_day_before_a_named_month_needs_no_date_order(column, step):
    days = pd.date_range("2005-01-01", periods=200, freq=step)
    assert column(days.strftime("%d-%b-%y")).tolist() == days.tolist()


@pytest.mark.parametrize(
    "name",
    [
        *("Revenue to date", "Paid to date", "salesToDate", "Year-to-date (EUR)", "Sales by day"),
        *("Balance at due date", "Miles since service date", "Sales previous day", "stamp_duty"),
        *("date_total", "To-date spend"),
    ],
)
def test_an_amount_that_mentions_a_date_stays_a_number(column, name):
    assert column(["12000", "45322"], name=name).tolist() == [12000, 45322]


@pytest.mark.parametrize(
    "name", ["to_date", "sales_date", "Date of birth", "created_at_timestamp", "Use by date"]
)
def test_a_name_that_only_resembles_an_amount_s_is_a_date_s(column, name):
    assert column(["45322"], name=name).tolist() == [pd.Timestamp("2024-01-31")]


@pytest.mark.parametrize(
    "other", ["192.168.100.201", "10.20.30.100", "10.0.0.1", "192.168.001.010"]
)
def test_ip_addresses_are_text(column, other):
    cells = [*["192.168.100.200"] * 9, other]
    assert column(cells).tolist() == cells


def test_ip_addresses_say_nothing_of_the_decimal_mark(saved):
    assert read_table(saved("ip,x\n192.168.100.200,1.234\n")).x[0] == 1.234


def test_billions_are_not_ip_addresses(column):
    assert column(["1.200.000.000", "2.100.000.000"]).tolist() == [1.2e9, 2.1e9]
    assert column(["1.200.100.200", "1.300.100.200"]).tolist() == [1200100200, 1300100200]
