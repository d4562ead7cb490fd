"""What a user can say about how a file is read. Imports nothing heavy."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Kind = Literal["number", "category", "date", "clock"]
Mark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
Names = Annotated[list[str], BeforeValidator(_as_list)]
Values = Annotated[list[bool | int | float | str], BeforeValidator(_as_list)]


class Section(BaseModel):
    """Refuses unknown keys, and takes a column called 2024 as a name."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class ReadOptions(Section):
    """Every default means: work it out from the file, and stop if that is ambiguous."""

    sheet: str | None = Field(
        None, description="The sheet of a workbook; needed when several hold a table."
    )
    header: bool | Annotated[int, Field(ge=1)] | None = Field(
        None,
        description="Whether the file has a row of column names, or that row's line number.",
    )
    names: Names | None = Field(
        None, description="Names for all columns in order, for a file that has none."
    )
    encoding: str | None = Field(None, description="The encoding of a text file, such as gbk.")
    separator: Annotated[str, Field(pattern=r"^[\t -!#-~]$")] | None = Field(
        None, description="The character between the cells of a text file."
    )
    pad_short_rows: bool = Field(
        False, description="Read a line with too few cells as one whose last cells are empty."
    )
    decimal: Mark | None = Field(
        None, description='The decimal mark, "." or ","; the other one separates thousands.'
    )
    date_order: DateOrder | None = Field(
        None, description="The order of day, month and year in dates such as 01/02/2024."
    )
    missing: Values | dict[str, Values] = Field(
        [],
        description="Cells that mean no value, such as 0, -200 or NA: a list for all columns, "
        "or a list per column name.",
    )
    types: dict[str, Kind] = Field(
        {}, description="The kind of a column, by name: number, category, date or clock."
    )
    letter_case: Literal["merge", "keep"] | None = Field(
        None, description="Whether Yes and yes in one column are one level (merge) or two (keep)."
    )

    def markers(self, column: str | None = None) -> list[str]:
        """The cells declared missing in a column, or in any, as text."""
        if isinstance(self.missing, list):
            return [str(cell) for cell in self.missing]
        lists = self.missing.values() if column is None else [self.missing.get(column, [])]
        return [str(cell) for cells in lists for cell in cells]

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        if not name:
            return name
        try:
            "".encode(name)  # refuses codecs that are not for text, such as zip
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding; try utf-8, cp1252 or gbk") from None


class Filter(Section):
    """Keeps the rows whose cell in `column` meets every condition given."""

    column: str = Field(description="The column to test.")
    min: float | str | None = Field(None, description="Keep values at or above this.")
    max: float | str | None = Field(None, description="Keep values at or below this.")
    above: float | str | None = Field(None, description="Keep values above this.")
    below: float | str | None = Field(None, description="Keep values below this.")
    one_of: Values | None = Field(None, description="Keep only these values.")
    none_of: Values | None = Field(None, description="Drop these values.")

    @model_validator(mode="after")
    def _has_condition(self) -> Self:
        if len(self.model_dump(exclude_none=True)) < 2:
            raise ValueError("give min, max, above, below, one_of or none_of")
        return self
