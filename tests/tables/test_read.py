import csv
import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bagwise import BagwiseError, read_table
from bagwise.tables import limits

HEADER = "city,day,price,units"
ROWS = [
    "Zürich,2024-01-30,1250.5,3",
    "New York,2024-01-31,-2.25,40",
    "Zürich,2024-02-01,7.125,5",
    "Málaga,2024-02-13,,6",
]
BODY = "\n".join(ROWS) + "\n"
CLEAN = f"{HEADER}\n{BODY}"
TRUTH = pd.DataFrame(
    {
        "city": pd.Categorical(["Zürich", "New York", "Zürich", "Málaga"]),
        "day": np.array(["2024-01-30", "2024-01-31", "2024-02-01", "2024-02-13"], "M8[ms]"),
        "price": [1250.5, -2.25, 7.125, np.nan],
        "units": [3.0, 40.0, 5.0, 6.0],
    }
)
SAVED_AS = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "excel unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "german": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces around cells": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",", ", ").replace("-2.25", '"-2.25"'),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 1),
    "no-break space": CLEAN.replace("New York", "New\u00a0York"),
    "title": "Sales\n\n" + CLEAN,
    "export details": "Exported,2024-03-01\nSource,till,v2\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "group names above": "Where,,Amounts,\n" + CLEAN,
    "units below": f"{HEADER}\n,,EUR,-\n{BODY}",
    "empty rows": CLEAN.replace(",40\n", ",40\n\n,,,\n  \n") + ",,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after each row": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "second header": CLEAN.replace(",40\n", f",40\nSouth,,,\n{HEADER}\n"),
    "total": CLEAN + "Total,,1255.375,54\n",
    "total and average": CLEAN + "Total,,1255.375,54\nAverage,,313.8,13.5\nMax,,1234.5,20\n",
    "average and total": CLEAN + "Mean,,313.8,13.5\nSubtotal,,1255.375,54\nTotal,,1255.375,54\n",
    "footnote": CLEAN + ",,,\nPrices without tax,,,\n",
    "spreadsheet error": CLEAN.replace(",,6", ",#DIV/0!,6"),
    "infinity": CLEAN.replace(",,6", ",-inf,6"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(saved, form):
    pd.testing.assert_frame_equal(read_table(saved(SAVED_AS[form])), TRUTH)


def test_what_was_skipped_or_changed_is_noted(saved):
    notes = read_table(saved("Sales\n" + SAVED_AS["infinity"] + "Total,,1,54\n")).attrs["notes"]
    assert notes == [
        "Skipped 1 line above the table (1).",
        "Skipped 1 line of totals or notes below the table (7).",
        "Read 1 infinite value as missing, in 'price'.",
    ]


def test_an_unlabelled_row_of_sums_is_dropped(saved):
    rows = "".join(f"{i},{i * i}\n" for i in range(1, 13))
    assert len(read_table(saved(f"a,b\n{rows}78,650\n"))) == 12
    assert len(read_table(saved(f"a,b\n{rows}78,13\n"))) == 13


@pytest.mark.parametrize(
    ("last", "line_end"), [('1,2,"x\ny",4', "\n"), ("1,2,x,4", "\r\r\n"), ("1,2,x,4", "\n\n")]
)
def test_a_last_row_with_gaps_is_a_note_only_below_a_blank_row(saved, last, line_end):
    lines = ["a,b,c,d", *["1,2,x,4"] * 8, last]
    assert len(read_table(saved(line_end.join([*lines, "5,,,6"])))) == 10
    assert len(read_table(saved(line_end.join([*lines, "", "5,,,6"])))) == 9


def test_a_level_called_total_is_not_a_totals_row(saved):
    assert len(read_table(saved("brand,x\nTotal,1\nShell,2\nBP,3\nTotal,4\n"))) == 4


@pytest.mark.parametrize("last", ["Average,4", "Max,4", "Max,4\nTotal,10"])
def test_a_level_named_like_a_statistic_is_data(saved, last):
    assert len(read_table(saved(f"who,x\nGood,1\nPoor,2\nAnn,3\n{last}\n"))) == 4


def test_utf8_first_met_deep_in_the_file_is_not_garbled(saved):
    table = read_table(saved("city,x\n" + "Bern,1\n" * 40_000 + "Zürich,2\n"))
    assert table.city.iloc[-1] == "Zürich"


PLAIN_ROWS = "Bern,1\n" * 2**17


@pytest.mark.parametrize(
    ("encoding", "city"),
    [
        ("utf-8", "Zürich"),
        ("utf-8-sig", "Zürich"),
        ("cp1252", "Zürich"),
        ("utf-16-le", "東京😀"),
        ("iso2022_jp", "東京"),
    ],
)
def test_one_accented_cell_amid_megabytes_of_ascii_is_read(saved, encoding, city):
    table = read_table(saved(f"city,x\n{PLAIN_ROWS}{city},2\n{PLAIN_ROWS}".encode(encoding)))
    assert table.city[table.x == 2].tolist() == [city]


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("cp1252", "Temp °C,Humidity,Wind"),
        ("cp1252", "Größe,Gewicht,Alter"),
        ("cp1251", "Дата,Цена,Вес"),
        ("cp1254", "Ağırlık,Fiyat,Yaş"),
        ("shift_jis", "日付,気温,湿度"),
    ],
)
def test_a_legacy_header_above_numbers_is_not_guessed_at(saved, encoding, header):
    numbers = np.random.default_rng(0).normal(0, 30, (2000, 3))
    text = pd.DataFrame(numbers.round(2), columns=header.split(",")).to_csv(index=False)
    path = saved(text.encode(encoding))
    with pytest.raises(BagwiseError, match=r"too little text.*data\.encoding"):
        read_table(path)
    assert read_table(path, encoding=encoding).columns.tolist() == header.split(",")


@pytest.mark.parametrize("cell", ["KT+MdqwG1krs+jF1MgKZvw==", "~{<:Ky~}"])
def test_ascii_that_looks_like_a_mail_encoding_is_read_as_written(saved, cell):
    assert read_table(saved(f"key,x\n{cell},1\nplain,2\n")).key.tolist() == [cell, "plain"]


def test_a_download_that_ends_in_zeros_is_refused(saved):
    with pytest.raises(BagwiseError, match="is not a CSV"):
        read_table(saved(f"city,x\n{PLAIN_ROWS}" + "\0" * 2**18))


def test_a_late_byte_outside_the_named_encoding_is_refused(saved):
    path = saved(f"city,x\n{PLAIN_ROWS}".encode("utf-8-sig") + b"Z\xfcrich,2\n")
    with pytest.raises(BagwiseError, match="not utf-8-sig text throughout"):
        read_table(path, encoding="utf-8-sig")


@pytest.mark.parametrize("name", ["données 表.csv", "unpacked.csv.gz"])
def test_the_name_of_a_text_file_makes_no_difference(saved, name):
    pd.testing.assert_frame_equal(read_table(saved(CLEAN, name)), TRUTH)


def test_the_encoding_can_be_named(saved):
    path = saved(CLEAN.encode("cp1252"))
    pd.testing.assert_frame_equal(read_table(path, encoding="cp1252"), TRUTH)
    with pytest.raises(BagwiseError, match=r"not utf-8 text.*data\.encoding"):
        read_table(path, encoding="utf8")


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1.5,a,3\n2.5,b,4\n3.5,a,5\n", ["column_1", "column_2", "column_3"], 3),
        ("?,a,3\n2.5,b,4\n3.5,a,5\n", ["column_1", "column_2", "column_3"], 3),
        ("  1.5   2\n 12.5   4\n", ["column_1", "column_2"], 2),
        ("a,x\nb,y\na,y\nb,x\n", ["column_1", "column_2"], 4),
        ("colour,size\nred,S\nblue,S\n", ["colour", "size"], 2),
        ("land,2019,2020\nA,1.5,2\nB,3,4\n", ["land", "2019", "2020"], 2),
        ("0,1,2\n5,3,8\n1,1,1\n", ["0", "1", "2"], 2),
        (",a\n0,5\n1,6\n", ["column_1", "a"], 2),
        ('"a","b"\n"1",5,6\n"2",7,8\n', ["column_1", "a", "b"], 2),
        ("a,a,A,a_2\n1,2,3,4\n", ["a", "a_3", "A", "a_2"], 1),
        ('"net\nprice",b\n1,2\n', ["net price", "b"], 1),
        ("full name\nAnn Lee\nBo\n", ["full name"], 2),
        ("x\n1,5\n2,25\n3\n", ["x"], 3),
        ("when\n" + "2024-01-31 10:00\n" * 20, ["when"], 20),
    ],
)
def test_the_header_is_told_from_the_data(saved, text, names, rows):
    table = read_table(saved(text))
    assert (list(table), len(table)) == (names, rows)


def test_params_overrule_the_header(saved):
    path = saved("7,3\n1,2\n")
    assert list(read_table(path, header=True)) == ["7", "3"]
    assert read_table(path, names=["a", "b"]).a.tolist() == [7, 1]
    assert len(read_table(saved("a,b\nc,d\n"), header=False)) == 2
    assert list(read_table(saved("a,b\nc,d\n1,2\n3,4\n"), header=2)) == ["c", "d"]
    assert read_table(saved("a,b\n1,2\n"), names=["x", "y"]).x.tolist() == [1]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("a,b\n", {}, "no rows"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", {}, r"line 3 has 2 cells where 3.*pad_short_rows"),
        ("a,b\n1,x\n2,y, z\n3,x\n", {}, "line 3 has 3 cells where 2"),
        ('a,b\n1,x\n2,"y\n3,x\n4,y\n', {}, "line 3: a cell opens a quote"),
        ('a,b\n1,"x\ny"\n\n2,x\n3,y\nabout 4,x\n', {}, "line 7, column 'a': 'about 4'"),
        ("1,2\n3,4\n", {"names": ["a"]}, "2 columns, but there are 1 names"),
        ("a,b\n1,2\n", {"types": {"aa": "date"}}, "Did you mean 'a'"),
        ("a,b\n1,2\n", {"sheets": "x"}, "sheets"),
        ("a,b\n1,2\n", {"encoding": "zip"}, "'zip' is not an encoding"),
        (b"PK\x03\x04 cut short", {}, "does not open as a workbook"),
        (b"PAR1 cut short", {}, "damaged"),
        (bytes(range(256)) * 4, {}, "is not a CSV"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(saved, content, options, message):
    with pytest.raises(BagwiseError, match=message):
        read_table(saved(content, "table.dat"), **options)


def test_short_rows_are_padded_on_request(saved):
    table = read_table(saved("a,b,c\n1,2,3\n4,5\n6,7,8\n"), pad_short_rows=True)
    np.testing.assert_array_equal(table.c, [3, np.nan, 8])


def test_limits_are_refused_before_reading(saved, tmp_path, monkeypatch):
    with pytest.raises(BagwiseError, match="20,001 columns, and the limit is 20,000"):
        read_table(saved(",".join(["a"] * 20_001)))
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_TEXT_BYTES + 10**6)  # sparse, so it takes no room
    with pytest.raises(BagwiseError, match="limit for its format is 8,000 MB"):
        read_table(tmp_path / "huge.csv")
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    TRUTH.to_parquet(tmp_path / "t.parquet")
    for path in saved(CLEAN), tmp_path / "t.parquet":
        with pytest.raises(BagwiseError, match="rows, and the limit is 3"):
            read_table(path)


def test_parquet_reads_as_the_text_does(tmp_path):
    stored = TRUTH.astype({"units": "int8"}).assign(day=TRUTH.day.dt.date).set_axis([5, 2, 9, 1])
    stored.to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.parquet"), TRUTH)


def test_a_nameless_index_of_dates_is_not_skipped_silently(tmp_path):
    TRUTH.set_index("day").rename_axis(None).to_parquet(tmp_path / "t.parquet")
    assert "nameless pandas index" in read_table(tmp_path / "t.parquet").attrs["notes"][0]


def test_a_stored_date_can_be_declared_missing(tmp_path):
    TRUTH.to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet", missing="2024-01-31")
    assert table.day.isna().tolist() == [False, True, False, False]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_the_table_is_found_among_sheets_of_notes(tmp_path):
    cells = TRUTH.astype(object).where(TRUTH.notna(), None)
    rows = [[], [None, *TRUTH], *([None, *row] for row in cells.itertuples(index=False))]
    path = workbook(tmp_path / "a.xlsx", Notes=[["Read me"], ["Prices in EUR"]], Sales=rows)
    pd.testing.assert_frame_equal(read_table(path), TRUTH)

    path = workbook(tmp_path / "b.xlsx", North=rows[:4], South=rows)
    with pytest.raises(BagwiseError, match=r"'North', 'South'.*data\.sheet"):
        read_table(path)
    assert len(read_table(path, sheet="south")) == 4
    with pytest.raises(BagwiseError, match="no sheet 'East'"):
        read_table(path, sheet="East")


def test_a_stored_number_is_never_taken_for_thousands(tmp_path):
    path = workbook(tmp_path / "a.xlsx", S=[["a", "b"], [1.234, "2,5"], [12.125, "1.000,5"]])
    assert read_table(path).to_dict("list") == {"a": [1.234, 12.125], "b": [2.5, 1000.5]}


@settings(max_examples=60)
@given(
    rows=st.lists(
        st.tuples(
            st.floats(allow_nan=False, allow_infinity=False),
            st.text('xyé高,;|"\n ', max_size=6).map(lambda text: f"k{text}k"),
        ),
        min_size=1,
        max_size=6,
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_whatever_a_csv_writer_wrote_is_read_back(saved, rows, separator, quoting, line_end):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_end)
    writer.writerows([("amount", "note"), *rows])
    table = read_table(saved(text.getvalue()), decimal=".", encoding="utf-8")
    assert table.amount.tolist() == [amount for amount, _ in rows]
    assert table.note.tolist() == [" ".join(note.split()) for _, note in rows]


PIECES = [*',,,;\t\n\n\n\r" ', "1", "2.5", "1,234", "a", "B", "b", "NA", "-", "Total", "é", "\0"]
PIECES += ["01/02/2024", "2024-02-30", "12:30", "5%", "inf", "1e999", "date", "9" * 30]


@pytest.mark.filterwarnings("error")
@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_gives_a_table_or_a_message(saved, text):
    try:
        table = read_table(saved(text))
    except BagwiseError as error:
        assert "table.csv" in str(error)
    else:
        assert table.size and table.columns.is_unique


def test_a_negative_duration_keeps_its_size(tmp_path):
    rows = [["n", "late"], *([n, datetime.timedelta(minutes=n)] for n in (-90, 15))]
    table = read_table(workbook(tmp_path / "a.xlsx", S=rows), types={"late": "category"})
    assert table["late"].tolist() == ["-1:30:00", "0:15:00"]


@pytest.mark.parametrize("header", ["name,weight,height", ",weight,height"])
@pytest.mark.parametrize("first", ["Bob,unknown,absent", ",Not measured,n.d.", "Bob,refused,"])
def test_a_first_row_with_words_for_gaps_is_data(saved, header, first):
    path = saved(f"{header}\n{first}\nAnn,60,170\nCy,70,180\nDi,80,190\n")
    markers = [word for word in first.split(",")[1:] if word]
    with pytest.raises(BagwiseError, match=r"line 2, column 'weight'.*data\.missing"):
        read_table(path)
    np.testing.assert_array_equal(read_table(path, missing=markers).weight, [np.nan, 60, 70, 80])


@pytest.mark.parametrize(
    "rows", ["Bob,injured,abroad\nAnn,1,2", "Bob,A,A\nAnn,1,2", ",ill,ill\nAnn,ill,2"]
)
def test_a_first_row_with_no_sign_of_units_is_data(saved, rows):
    with pytest.raises(BagwiseError, match="line 2, column 'a'"):
        read_table(saved(f"name,a,b\n{rows}\n" + "Cy,3,4\n" * 5))


@pytest.mark.parametrize(
    "units", ["text,kg,cm", "Unit,stone,hands", ",stone,hands", "who,mg/L,°C", "Name,Weight,Tall"]
)
def test_a_row_with_a_sign_of_units_is_skipped(saved, units):
    table = read_table(saved(f"name,weight,height\n{units}\nAnn,60,170\nCy,70,180\n"))
    assert table.weight.tolist() == [60, 70]


@pytest.mark.parametrize(
    "footer",
    [
        "Average;2,33;20",
        "Mean:;2,3;",
        "Class average;2,333333333;20,0",
        "Median;2;20",
        "Total (3 people);7;60",
        "Mean;2,33;20\nSD;1,53;10",
        "Min;1;10\nMax;4;30\nAverage;2,33;20",
    ],
)
def test_last_rows_that_hold_the_averages_are_dropped(saved, footer):
    table = read_table(saved(f"who;x;y\nAnn;1;10\nBo;2;20\nMax;4;30\n{footer}\n"))
    assert table.who.tolist() == ["Ann", "Bo", "Max"]


def test_a_grade_between_good_and_poor_is_not_a_row_of_averages(saved):
    assert len(read_table(saved("grade,x\nGood,3\nPoor,1\nAverage,2\n"))) == 3
