import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bagwise.report import words


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.24871, "0.249"),
        (-17.04, "-17.0"),
        (9.996, "10.0"),
        (49123.4, "49,123"),
        (3.21e-9, "3.21e-09"),
        (0.0, "0"),
        (-0.0, "0"),
        (math.nan, "n/a"),
        (math.inf, "unbounded"),
    ],
)
def test_a_number_keeps_three_digits_in_any_units(value, text):
    assert words.number(value) == text


@pytest.mark.parametrize(
    ("share", "text"),
    [(0.2512, "25.1%"), (0, "0%"), (1, "100%"), (4e-4, "0.04%"), (0.9996, "99.96%")],
)
def test_only_none_and_all_read_as_0_and_100_percent(share, text):
    assert words.percent(share) == text


@given(
    first=st.integers(-50, 50) | st.integers(10**6, 10**7),
    step=st.sampled_from([1, 2, 5]),
    power=st.integers(-20, 20),
    as_percent=st.booleans(),
)
def test_tick_labels_read_back_as_their_values(first, step, power, as_percent):
    step *= 10.0 ** (max(power, -9) if as_percent else power)
    values = [(first + index) * step for index in range(4)]
    units = {"": 1, "%": 0.01, "k": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}
    for value, label in zip(values, words.ticks(values, as_percent), strict=True):
        digits, unit = re.fullmatch(r"(.*\d)(\D?)", label).groups()
        assert float(digits) * units[unit] == pytest.approx(value, abs=step / 100, rel=0)


def test_ticks_are_short():
    assert words.ticks([0, 250_000, 500_000]) == ["0", "250k", "500k"]
    assert words.ticks([2014, 2016]) == ["2014", "2016"]
    assert words.ticks([0.1, 0.2, 0.1 + 0.2]) == ["0.1", "0.2", "0.3"]


def test_a_long_list_counts_the_rest():
    assert words.listing("a") == "a"
    assert words.listing("abc") == "a, b and c"
    assert words.listing("abcdefg", most=3) == "a, b and 5 more"
