"""The `data` section of params.yaml."""

from typing import Literal, Self

from pydantic import Field, model_validator

from bagwise.tables.options import Filter, Names, ReadOptions


class DataParams(ReadOptions):
    """Which file to study, what to predict, and from which rows and columns."""

    file: str = Field(description="The table, under data/raw: CSV, TSV, Excel or Parquet.")
    target: int | str = Field(
        description="The column to predict: its name, or its position (1 is first, -1 is last)."
    )
    task: Literal["auto", "classification", "regression"] = Field(
        "auto", description="Whether the target holds classes or amounts."
    )
    columns: Names | None = Field(
        None, description="The input columns; by default all that look useful."
    )
    exclude: Names = Field([], description="Columns that are not to be inputs.")
    keep: Names = Field(
        [], description="Columns to use although they look like identifiers or free text."
    )
    drop_incomplete: bool | Literal["all"] = Field(
        False,
        description="Drop rows with a gap in an input (true), or in any column of the file (all).",
    )
    filters: list[Filter] = Field(
        [], description="Conditions that a row must meet, such as {column: age, min: 18}."
    )
    test_file: str | None = Field(None, description="A second file with rows to test on.")
    test_sheet: str | None = Field(None, description="The sheet of test_file, if it has several.")
    test_fraction: float = Field(
        0.0, ge=0, lt=1, description="The share of the rows to set aside for testing."
    )
    groups: str | None = Field(
        None, description="A column, such as a patient, whose rows stay together in every split."
    )
    repeats: Literal["auto", "together", "separate"] = Field(
        "auto",
        description="Whether copies of a row stay together; auto does so when there are more "
        "than chance explains.",
    )
    time: Names | None = Field(
        None,
        description="The columns that order the rows in time, largest unit first; found from "
        "the file by default, and [] for none.",
    )
    forecast: bool = Field(
        True,
        description="For rows in time order, whether the aim is to predict later rows, so that "
        "the last fifth picks the best model.",
    )

    @model_validator(mode="after")
    def _one_test_set(self) -> Self:
        if self.test_file and self.test_fraction:
            raise ValueError("set test_file or test_fraction, not both")
        return self
