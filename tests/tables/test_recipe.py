"""Later rows are read as the training rows were, whatever they would suggest alone."""

import numpy as np
import pandas as pd
import pytest

from bagwise import BagwiseError
from bagwise.pipeline.data_params import DataParams
from bagwise.pipeline.dataset import build

HEADER = "price;day;zip;kind;y\n"
ROWS = [f"1.{i:03},5;{i + 1:02}/02/2024;0{i % 3}1;{'ab'[i % 2]};{i},25\n" for i in range(20)]


def trained(path, **params):
    return build(DataParams(file=str(path), **{"target": "y"} | params), 0)


@pytest.fixture(scope="module")
def data(saved):
    return trained(saved(HEADER + "".join(ROWS)), types={"zip": "category"}, missing=[-1])


def inputs(recipe, path):
    return recipe.transform(recipe.read(path))


def test_each_row_alone_gives_its_training_inputs(data, saved):
    for i in 0, 1, 15:
        alone = inputs(data.recipe, saved(HEADER + ROWS[i])).X
        pd.testing.assert_frame_equal(alone, data.X[i : i + 1].reset_index(drop=True))


def test_what_is_ambiguous_alone_is_settled_by_training(data, saved):
    X, notes = inputs(data.recipe, saved("Kind,extra,ZIP,day,price\nA,x,11,01/02/2024,1.234\n"))
    assert X.loc[0, ["price", "day_day", "zip", "kind"]].tolist() == [1234, 1, "011", "a"]
    assert not notes


def test_a_dataframe_gives_the_inputs_of_the_file(data):
    frame = pd.DataFrame(
        {
            "kind": pd.Categorical(["a", "b"]),
            "zip": [1.0, 11.0],
            "day": pd.to_datetime(["2024-02-01", "2024-02-02"]),
            "price": pd.Series([1000.5, "1001.5"], dtype=object),
        }
    )
    pd.testing.assert_frame_equal(data.recipe.transform(frame).X, data.X[:2])
    assert data.recipe.transform(frame[:0]).X.dtypes.equals(data.X.dtypes)
    empty = data.recipe.transform(frame.assign(kind=None, zip=np.nan, day=None, price=-1)).X
    assert empty.isna().all(axis=None) and empty.dtypes.equals(data.X.dtypes)


def test_unseen_categories_are_missing_and_counted(data, saved):
    X, notes = inputs(data.recipe, saved(HEADER + "1;;001;c;\n2;;001;c;\n3;;001;;\n"))
    assert X.kind.isna().all()
    assert notes == [
        "'kind' has 2 cells with a category not seen in training, read as missing: 'c'."
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prize;day;zip\n1;;1\n", "lacks 2 columns that training had: 'price', 'kind'.*'prize'"),
        (HEADER + "cheap;;1;a;\n", "line 2, column 'price': 'cheap' is not a number"),
        (HEADER + "1;02/13/2024;1;a;\n", "not a date in the order dmy"),
        ("price;day;zip;kind;kind\n1;;1;a;b\n", "Several columns"),
    ],
)
def test_rows_that_cannot_be_read_as_in_training_are_refused(data, saved, text, message):
    with pytest.raises(BagwiseError, match=message):
        inputs(data.recipe, saved(text))


@pytest.mark.parametrize("text", ["7,a,2.5\n", "a,2.5\n", "column_3,column_2\n2.5,a\n"])
def test_a_headerless_table_is_matched_by_position_with_or_without_its_target(saved, text):
    rows = "".join(f"{i * i},{'ab'[i % 2]},{i}.5\n" for i in range(20))
    recipe = trained(saved(rows), target=1).recipe
    assert inputs(recipe, saved(text)).X.to_numpy().tolist() == [["a", 2.5]]


def test_a_mark_that_training_never_had_is_not_taken_for_thousands(saved):
    recipe = trained(saved("x;k;y\n" + "".join(f"{i},5;{i % 2};{i}\n" for i in range(20)))).recipe
    assert inputs(recipe, saved("x;k\n1,234;1\n")).X.x[0] == 1.234
    assert inputs(recipe, saved("x,k\n1.234,1\n")).X.x[0] == 1.234
    with pytest.raises(BagwiseError, match="decimals or thousands"):
        inputs(recipe, saved("x;k\n1.234;1\n"))


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8", "utf-8-sig", "utf-16"])
def test_a_few_rows_are_in_training_s_code_page_unless_they_are_unicode(saved, encoding):
    rows = "".join(f"{city},{i}\n" for i, city in enumerate(["Москва", "Казань", "Пермь"] * 9))
    recipe = trained(saved(f"city,y\n{rows}".encode("cp1251"))).recipe
    later = saved("city,note\nПермь,New York\n".encode(encoding))
    assert inputs(recipe, later).X.city.tolist() == ["Пермь"]


def test_a_named_month_is_read_in_the_order_that_its_recipe_learned(saved):
    rows = "".join(f"24-Jan-{i + 1:02},{i}\n" for i in range(20))
    recipe = trained(saved("day,y\n" + rows), date_order="ymd").recipe
    later = saved("day,y\n24-Jan-31,1\n")
    assert inputs(recipe, later).X.day_day[0] == 31
    older = recipe.model_dump(exclude={"sources": {"day": {"format": {"year_first"}}}})
    assert inputs(recipe.model_validate(older), later).X.day_day[0] == 24
