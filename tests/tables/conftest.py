import pytest

from bagwise import read_table


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Save text or bytes as a file, over any earlier one of that name."""
    folder = tmp_path_factory.mktemp("tables")

    def save(content, name="table.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


@pytest.fixture(scope="session")
def column(saved):
    """Read these cells as the column `x` of a file."""

    def read(cells, name="x", separator=",", **options):
        lines = [f'{row}{separator}"{cell}"' for row, cell in enumerate(cells)]
        return read_table(saved("\n".join([f"n{separator}{name}", *lines])), **options)[name]

    return read
