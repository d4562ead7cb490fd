"""Public files as their publishers saved them."""

import pytest

from bagwise import BagwiseError, read_table


@pytest.mark.parametrize(
    ("name", "options", "shape", "column", "first"),
    [
        ("AirQualityUCI.csv", {}, (9357, 15), "C6H6(GT)", 11.9),
        ("winequality-red.csv", {}, (1599, 12), "density", 0.9978),
        ("water_color_moment_gbk.csv", {}, (203, 11), "类别", 1),
        ("auto_imports.csv", {}, (201, 26), "column_26", 13495),
        ("auto_mpg_bom.csv", {}, (398, 7), "MPG", 18),
        ("Algerian_forest_fires.csv", {"missing": "14.6 9"}, (244, 14), "Classes", "not fire"),
        ("CTG.xls", {"sheet": "Raw Data"}, (2126, 40), "NSP", 2),
    ],
)
def test_shape_and_first_row(shared_data, name, options, shape, column, first):
    table = read_table(shared_data / "messy" / name, **options)
    assert (table.shape, table[column][0]) == (shape, first)


def test_a_number_is_missing_only_once_declared(shared_data):
    path = shared_data / "messy/AirQualityUCI.csv"
    assert read_table(path)["C6H6(GT)"].min() == -200
    assert read_table(path, missing=-200)["C6H6(GT)"].min() == 0.1


def test_the_broken_cell_is_named(shared_data):
    with pytest.raises(BagwiseError, match=r"line 171, column 'DC': '14\.6 9'"):
        read_table(shared_data / "messy/Algerian_forest_fires.csv")


def test_a_sheet_of_prose_is_not_offered_as_the_table(shared_data):
    with pytest.raises(BagwiseError, match="the table: 'Data', 'Raw Data'"):
        read_table(shared_data / "messy/CTG.xls")
