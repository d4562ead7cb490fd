import csv

import openpyxl
import pyarrow as pa
import pytest

from bagwise import BagwiseError
from bagwise.tables.write import as_text, write_table

FORMULAS = ["=1+1", "+A1", "-1.5-A1", "@SUM(A1)", "\t=1+1", '=HYPERLINK("x","y")']
HARMLESS = ["-1.5", "+3", "-", "-1,5", "a=b", "007", 'say "hi",\nthen go', "x;=1+1", "高"]
TABLE = pa.table({"=name": FORMULAS + HARMLESS, "x": [-0.5] * 15})


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ",")])
def test_text_that_would_run_gets_an_apostrophe(tmp_path, separator, decimal):
    write_table(TABLE, tmp_path / "t.csv", separator, decimal)
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        text, numbers = zip(*csv.reader(file, delimiter=separator), strict=True)
    assert list(text) == [f"'{cell}" for cell in ["=name", *FORMULAS]] + HARMLESS
    assert list(text[1:]) == [as_text(cell) for cell in FORMULAS + HARMLESS]
    assert set(numbers[1:]) == {f"-0{decimal}5"}
    assert '"x;=1+1"' in (tmp_path / "t.csv").read_text(encoding="utf-8")


def test_a_sheet_holds_text_and_numbers_but_no_formula(tmp_path):
    write_table(TABLE, tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert [cell.value for cell in cells] == ["=name", *FORMULAS, -1.5, *HARMLESS[1:]]


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(BagwiseError, match=r"\.csv, \.tsv"):
        write_table(TABLE, tmp_path / "params.yaml")
    assert not list(tmp_path.iterdir())
