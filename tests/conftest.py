import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public tables, which is not part of the repository."""
    if not os.environ.get("BAGWISE_DATA"):
        pytest.skip("set BAGWISE_DATA to the folder of public tables")
    return Path(os.environ["BAGWISE_DATA"]).resolve()
