import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from bagwise import BagwiseError
from bagwise.pipeline import paths, prepare
from bagwise.pipeline.data_params import DataParams
from bagwise.pipeline.dataset import build

N = 100
DAYS = pd.date_range("2024-01-01", periods=N)


def table(**columns):
    rng = np.random.default_rng(0)
    base = {"x": rng.normal(size=N), "kind": rng.choice(["a", "b"], N), "y": rng.normal(size=N)}
    return pd.DataFrame(base | columns)


@pytest.fixture
def prepared(tmp_path):
    def of(frame, test=None, **params):
        frame.to_csv(tmp_path / "t.csv", index=False)
        if test is not None:
            test.to_csv(tmp_path / "test.csv", index=False)
            params["test_file"] = str(tmp_path / "test.csv")
        return build(DataParams(**{"file": str(tmp_path / "t.csv"), "target": "y"} | params), 0)

    return of


def reasons(data):
    return {column.name: column.reason for column in data.summary.columns if column.reason}


def test_each_step_says_how_many_rows_it_dropped(prepared):
    frame = table(age=np.arange(N) % 50, other=1.5)
    frame.loc[:2, "y"], frame.loc[20:24, "x"], frame.loc[30, "other"] = None, -200, None
    params = {"missing": [-200], "filters": [{"column": "AGE", "min": 10}], "exclude": "other"}
    data = prepared(frame, drop_incomplete=True, test_fraction=0.2, **params)
    assert [(step.name, step.dropped, step.rows) for step in data.summary.steps] == [
        ("read", 0, 100),
        ("no target", 3, 97),
        ("filter age >= 10", 17, 80),
        ("incomplete", 5, 75),
        ("set aside for testing", 15, 60),
    ]
    assert len(prepared(frame, drop_incomplete="all", **params).y) == 74


@pytest.mark.parametrize(
    ("rule", "query"),
    [
        ({"column": "x", "above": -1, "below": 1}, "-1 < x < 1"),
        ({"column": "kind", "one_of": ["a"]}, "kind == 'a'"),
        ({"column": "flag", "none_of": True}, "not flag"),
        ({"column": "day", "max": "2024-02-10"}, "day <= '2024-02-10'"),
    ],
)
def test_filters_agree_with_pandas(prepared, rule, query):
    frame = table(day=DAYS, flag=np.arange(N) % 3 == 0)
    assert prepared(frame, filters=[rule]).y.tolist() == frame.query(query).y.tolist()


def test_useless_columns_are_left_out_and_can_be_brought_back(prepared):
    rng = np.random.default_rng(1)
    frame = table(
        n=np.arange(1, N + 1),
        customerId=rng.integers(0, 10**6, N),
        code=[f"c{i}" for i in range(N)],
        remark=[f"said {i} things" for i in range(N)],
        site="north",
        blank=None,
        store_id=rng.integers(0, 5, N),
        year=np.arange(1900, 1900 + N),
        income=rng.permutation(10**5)[:N],
        ticked=["x", None] * (N // 2),
    )
    data = prepared(frame)
    assert reasons(data) == {
        "n": "row number",
        "customerId": "identifier",
        "code": "identifier",
        "remark": "free text",
        "site": "constant",
        "blank": "empty",
    }
    assert list(data.X) == ["x", "kind", "store_id", "year", "income", "ticked"]
    assert {"n", "code"} < set(prepared(frame, keep=["n", "code"]).X)
    assert list(prepared(frame, columns=["X", "n"]).X) == ["x", "n"]


def test_a_bad_cell_matters_only_in_a_column_that_is_used(prepared):
    frame = table(dose=["lots", *np.arange(N - 1) / 2])
    with pytest.raises(BagwiseError, match="line 2, column 'dose'"):
        prepared(frame)
    assert list(prepared(frame, exclude=["dose"]).X) == ["x", "kind"]


def test_a_date_gives_its_calendar_parts(prepared):
    when = pd.Series(pd.date_range("2024-01-01", periods=N, freq="37h"))
    X = prepared(table(when=when, when_day=np.arange(N) % 3)).X
    assert X.when_month.tolist() == when.dt.month.tolist()
    assert X.when_day_2.tolist() == when.dt.day.tolist()
    assert X.when_weekday.tolist() == (when.dt.day_of_week + 1).tolist()
    assert X.when_hour.tolist() == when.dt.hour.tolist()
    assert X.when[0] == 19_723


@pytest.mark.parametrize(
    ("y", "task", "dtype"),
    [
        (["yes", "no"] * 50, "classification", "str"),
        ([1.0, -1.0] * 50, "classification", "int64"),
        ([0.5, 1.0] * 50, "classification", "str"),
        (np.arange(N) % 6, "classification", "int64"),
        (np.arange(N) % 30, "regression", "float64"),
        (np.arange(N) % 4 / 4, "regression", "float64"),
    ],
)
def test_the_task_is_inferred(prepared, y, task, dtype):
    data = prepared(table(y=y), target=-1)
    assert (data.task, data.y.dtype, data.summary.task_inferred) == (task, dtype, True)


@pytest.mark.parametrize(
    ("frame", "params", "message"),
    [
        (table(revenue=1), {"target": "revenu"}, "Did you mean 'revenue'"),
        (table(), {"target": "zzz"}, "The columns are 'x', 'kind', 'y'"),
        (table().set_axis(["x", "y", "y"], axis=1), {}, "Several columns.*'y'"),
        (table(y="a"), {}, "'a' in every training row"),
        (table(y=[0, 1] * 50), {"missing": 0}, r"is 1 in every training row.*data\.missing"),
        (table(), {"task": "classification"}, r"100 different values.*task to regression"),
        (table(y=[f"{i}-{i}x" for i in range(N)]), {}, "too many to be classes"),
        (table(), {"target": "kind", "task": "regression"}, "holds text"),
        (table(y=DAYS), {}, "holds dates"),
        (table()[:9], {}, "9 rows, and needs at least 10"),
        (table(), {"filters": [{"column": "x", "min": 9}]}, "filter x >= 9: 100"),
        (table(), {"filters": [{"column": "x", "min": "1+1"}]}, r"'1\+1'. Give a number"),
        (table(), {"filters": [{"column": "kind", "one_of": "c"}]}, "one of 'a', 'b'"),
        (table(), {"filters": [{"column": "kind", "min": 1}]}, "holds text"),
        (table(x=1, kind="a"), {}, "no column to predict 'y' from.*x: constant"),
        (table(g=1), {"groups": "g"}, "one group"),
        (table(), {"time": "kind"}, "holds text"),
        (table(), {"test_fraction": 0.001}, "0 test rows"),
        (table(day=DAYS), {"groups": "kind", "test_fraction": 0.2}, r"data\.forecast"),
    ],
)
def test_a_study_that_cannot_work_is_refused(prepared, frame, params, message):
    with pytest.raises(BagwiseError, match=message):
        prepared(frame, **params)


def test_copies_stay_together_although_their_row_numbers_differ(prepared):
    frame = pd.concat([table()] * 3).assign(id=np.arange(3 * N))
    data = prepared(frame, test_fraction=0.3)
    assert (data.summary.grouping, data.summary.repeated_rows) == ("repeats", 200)
    assert pd.Series(data.groups).groupby(data.X.x).nunique().max() == 1
    assert (len(data.y_test), set(data.X.x) & set(data.X_test.x)) == (90, set())
    assert prepared(frame, repeats="separate").groups is None


def test_a_groups_column_splits_whole_groups_and_is_no_input(prepared):
    frame = table(patient=[f"p{i % 20}" for i in range(N)], twin=np.arange(N) % 20)
    data = prepared(frame, groups="patient", test_fraction=0.25)
    assert "patient" not in data.X
    assert (data.summary.n_groups, len(set(data.groups_test))) == (15, 5)
    assert not set(data.X.twin) & set(data.X_test.twin)


def test_groups_that_share_copied_rows_become_one(prepared):
    frame = table(g=np.arange(N) // 10)
    data = prepared(pd.concat([frame, frame[:10].assign(g=77)]), groups="g")
    assert data.summary.n_groups == 10


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    "times",
    [
        {"date": DAYS},
        {"Year": DAYS.year, "Month": DAYS.month, "Day": DAYS.day},
        {"year": DAYS.year, "month": DAYS.strftime("%b")},
    ],
)
def test_time_order_is_found_either_way_and_stored_oldest_first(prepared, times, direction):
    frame = table(**times)
    data = prepared(frame[::direction], test_fraction=0.1, columns=["x"])
    assert (data.summary.time_columns, data.summary.forecast) == (list(times), True)
    assert [*data.y, *data.y_test] == frame.y.tolist()


def test_shuffled_dates_are_no_time_order_unless_named(prepared):
    frame = table(date=DAYS)
    shuffled = frame.sample(frac=1, random_state=0)
    assert prepared(shuffled).summary.time_columns == []
    assert prepared(shuffled, time="date").y.tolist() == frame.y.tolist()
    assert prepared(frame, time=[]).summary.time_columns == []


def test_without_forecasting_the_test_rows_come_from_all_times(prepared):
    data = prepared(table(date=DAYS), forecast=False, test_fraction=0.2)
    assert (data.summary.time_columns, data.summary.forecast) == (["date"], False)
    assert data.X_test.date.min() < data.X.date.median()


def test_a_test_file_is_read_and_filtered_as_training_was(prepared):
    frame = table(y=["yes", "no"] * 50)
    test = pd.DataFrame(
        {"Y": ["YES", "no.", None, "no"], "KIND": ["A", "z", "a", "b"], "x": [1, 2, 3, 99]}
    )
    data = prepared(frame, test, filters=[{"column": "x", "max": 50}])
    assert data.y_test.tolist() == ["yes", "no"]
    assert data.X_test.kind.cat.codes.tolist() == [0, -1]
    assert list(data.X_test.dtypes) == list(data.X.dtypes)
    assert "Test file: Dropped 1 (no target)." in data.summary.notes
    with pytest.raises(BagwiseError, match="Spell them alike"):
        prepared(frame, test.assign(Y="ja"))


def test_the_stage_stores_what_was_built_and_the_same_bytes_again(study, capsys):
    frame = pd.concat([study.table(classes=3)] * 2)
    study.write(frame, data={"test_fraction": 0.2}).run("prepare")
    assert "200 rows repeat an earlier one" in capsys.readouterr().out
    built = build(DataParams(file="data/raw/table.csv", target="y", test_fraction=0.2), 0)
    loaded = prepare.load()
    for name in "X", "X_test", "y", "y_test":
        assert getattr(loaded, name).equals(getattr(built, name))
    assert loaded.groups.tolist() == built.groups.tolist()
    assert (loaded.summary, loaded.recipe) == (built.summary, built.recipe)

    first = {path: path.read_bytes() for path in paths.PREPARED.iterdir()}
    code = "import sys, bagwise.pipeline.runner as r; r.run('prepare'); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert {path: path.read_bytes() for path in paths.PREPARED.iterdir()} == first
    assert not {b"sklearn", b"numba", b"scipy", b"mlflow"} & set(printed.split())


def test_a_file_too_large_for_the_memory_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr("bagwise.ensemble.limits.free_memory", lambda: 2**30)
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(2**30)  # sparse, so it takes no room
    with pytest.raises(BagwiseError, match=r"big\.csv would need about 2\.0 GiB"):
        build(DataParams(file=str(tmp_path / "big.csv"), target="y"), 0)


def test_a_filter_needs_a_condition():
    with pytest.raises(ValueError, match="give min, max"):
        DataParams(file="t.csv", target="y", filters=[{"column": "x"}])


def test_a_file_that_dvc_does_not_watch_is_refused(study):
    study.write(study.table(), data={"file": "data/raw/../../table.csv"})
    with pytest.raises(BagwiseError, match="outside data/raw"):
        study.run("prepare")


@pytest.mark.parametrize(
    ("file", "target", "expected"),
    [
        ("messy/winequality-red.csv", "quality", {"grouping": "repeats", "repeated_rows": 240}),
        ("tables/votes.csv", "Class", {"grouping": "rows", "repeated_rows": 93}),
        ("messy/auto_mpg_bom.csv", "MPG", {"left_out": {"carname": "free text"}}),
        ("messy/water_color_moment_gbk.csv", "类别", {"left_out": {"序号": "row number"}}),
        (
            "studies/PRSA_Data_Dongsi_20130301-20170228.csv",
            "PM2.5",
            {
                "time_columns": ["year", "month", "day", "hour"],
                "left_out": {"No": "row number", "station": "constant"},
            },
        ),
    ],
)
def test_public_tables(shared_data, file, target, expected):
    data = build(DataParams(file=str(shared_data / file), target=target), 0)
    found = dict(data.summary) | {"left_out": reasons(data)}
    assert {key: found[key] for key in expected} == expected
