"""How large a table may be."""

from bagwise.errors import BagwiseError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 20_000
MAX_CLASSES = 1_000
MAX_TEXT_BYTES = 8 * 10**9
MAX_WORKBOOK_BYTES = 300 * 10**6
MIN_ROWS = 10


def check_shape(source: str, rows: int, columns: int) -> None:
    for count, limit, what in (rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns"):
        if count > limit:
            raise BagwiseError(
                f"{source} has {count:,} {what}, and the limit is {limit:,}. "
                f"Save a copy with fewer {what}."
            )


def check_bytes(source: str, size: int, limit: int) -> None:
    if size > limit:
        raise BagwiseError(
            f"{source} takes {size // 10**6:,} MB, and the limit for its format is "
            f"{limit // 10**6:,} MB. Save it as Parquet, or save a copy with fewer rows."
        )
