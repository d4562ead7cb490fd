"""Where runs are kept, and how to open that store safely. MLflow is imported only to connect."""

import os
import re
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Self
from urllib.parse import unquote, urlsplit

from bagwise.errors import BagwiseError

if TYPE_CHECKING:
    from mlflow import MlflowClient

DATABASE = "mlflow.db"
SQLITE = "sqlite:///"
# Up to the last `@`: people paste passwords that hold `@`, `/` or `#` without escaping them.
LOGIN = re.compile(r"(?P<scheme>[\w+]+://)(?P<user>[^:]*?)(?::(?P<password>.*))?@(?P<place>[^@]*)")
PATIENCE = 5  # seconds for a server's first answer

# Each holds unless the user has set it.
QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",  # a failure is reported once, by `connect`
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_UV_AUTO_DETECT": "false",  # a uv.lock nearby can name private indexes
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "PGCONNECT_TIMEOUT": str(PATIENCE),
}
# MLflow's own limits wait four minutes for a server that is down.
FIRST_CONTACT = {
    "MLFLOW_HTTP_REQUEST_TIMEOUT": str(PATIENCE),
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
}
LOGGING = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "30", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2"}


@dataclass(frozen=True)
class Store:
    project: Path  # the main workspace, even inside a DVC experiment's temporary one
    uri: str = field(repr=False)  # may hold a password; `str(store)` never does

    @classmethod
    def current(cls) -> Self:
        project = Path(os.environ.get("DVC_ROOT", ".")).resolve()
        return cls(project, os.environ.get("MLFLOW_TRACKING_URI") or SQLITE + DATABASE)

    @property
    def file(self) -> Path | None:
        """The database, if it is SQLite."""
        if not self.uri.startswith(SQLITE):
            return None
        return (self.project / unquote(self.uri.removeprefix(SQLITE).partition("?")[0])).resolve()

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def is_database(self) -> bool:
        return self.uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))

    def __str__(self) -> str:
        if self.file:
            return str(self.file)
        login = LOGIN.fullmatch(self.uri)
        return (login["scheme"] + login["place"] if login else self.uri).partition("?")[0]

    def beside(self, suffix: str) -> Path:
        """A helper file's path: next to the SQLite database, or where that would be."""
        database = self.file or self.project / DATABASE
        return database.with_name(f"{database.name}.{suffix}")

    @contextmanager
    def connect(self) -> Iterator["MlflowClient"]:
        """A client, for one process at a time. Whatever fails inside gets one plain message."""
        from filelock import FileLock

        if self.is_server and not urlsplit(str(self)).hostname:  # MLflow would make one up
            raise BagwiseError(f"MLFLOW_TRACKING_URI names no host: {self}")
        try:
            with settings(QUIET | self._login()), FileLock(self.beside("lock")):
                with settings(FIRST_CONTACT):
                    client = self._open()
                with settings(LOGGING):
                    yield client
        except BagwiseError:
            raise
        except Exception as error:  # MLflow passes on those of drivers and artifact stores
            raise BagwiseError(f"The MLflow store {self} failed: {self._cause(error)}") from None

    def address(self) -> str:
        """What MLflow is given: a server's login travels apart, so MLflow never prints it."""
        from bagwise.pipeline.tracking import local

        if self.file:
            return local.uri_of(self.file)
        return str(self) if self.is_server else self.uri

    def _open(self) -> "MlflowClient":
        from mlflow import MlflowClient

        from bagwise.pipeline.tracking import local

        if self.file:
            local.make_ready(self.file)
        elif self.is_database:
            from sqlalchemy import NullPool, create_engine

            create_engine(self.uri, poolclass=NullPool).connect().close()  # MLflow would retry
        with chdir(self.project):  # a database without a server keeps artifacts in ./mlruns
            client = MlflowClient(self.address())
        client.search_experiments(max_results=1)
        return client

    def _login(self) -> dict[str, str]:
        if not (self.is_server and (login := LOGIN.fullmatch(self.uri))):
            return {}
        return {
            "MLFLOW_TRACKING_USERNAME": unquote(login["user"]),
            "MLFLOW_TRACKING_PASSWORD": unquote(login["password"] or ""),
        }

    def _cause(self, error: BaseException) -> str:
        """The innermost error's first line, which says the most in the fewest words."""
        while inner := error.__cause__ or (not error.__suppress_context__ and error.__context__):
            error = inner
        text = str(error).strip().partition("\n")[0] or type(error).__name__
        login = LOGIN.fullmatch(self.uri)
        password = (login["password"] or login["user"]) if login else ""
        for secret in (self.uri.partition("?")[2], password, unquote(password)):
            text = text.replace(secret, "***") if secret else text
        return shorten(text.rstrip(".") + ".", 300)


@contextmanager
def settings(defaults: dict[str, str]) -> Iterator[None]:
    """Environment variables for the block, where the user has not set them."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
