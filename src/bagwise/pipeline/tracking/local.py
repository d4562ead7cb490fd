"""The SQLite store: made whole or not at all, and kept working when its folder moves."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

OURS = "bagwise.experiment"  # tags the experiments whose artifacts lie beside the database
# Where MLflow records the absolute place of artifacts.
PLACES = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def uri_of(database: Path) -> str:
    return f"sqlite:///{quote(database.as_posix())}"


def artifacts_of(database: Path) -> Path:
    return database.with_name("mlruns")


def make_ready(database: Path) -> None:
    if database.exists() and database.stat().st_size:
        _follow_move(database)
    else:
        _create(database)


def _create(database: Path) -> None:
    """MLflow's migrations are not atomic, so they run on a draft. They also take a second, so
    the empty result is kept in the user's cache folder for the next project."""
    import mlflow
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from platformdirs import user_cache_path

    draft = database.with_name(f"{database.name}.draft")
    blank = user_cache_path("bagwise", appauthor=False) / f"mlflow-{mlflow.__version__}.db"
    artifacts = artifacts_of(database).as_uri()
    for leftover in (draft, f"{draft}-journal", f"{database}-journal"):
        Path(leftover).unlink(missing_ok=True)  # SQLite would apply an old journal to a new file
    if os.access(blank, os.R_OK):
        shutil.copyfile(blank, draft)
    else:
        SqlAlchemyStore(uri_of(draft), artifacts).engine.dispose()
        with suppress(OSError):  # a read-only or full disk costs only the cache
            blank.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(draft, blank.with_suffix(f".{os.getpid()}")).replace(blank)
    with closing(sqlite3.connect(draft)) as store, store:  # MLflow's own experiment, Default
        store.execute("UPDATE experiments SET artifact_location = ?", [artifacts])
    draft.replace(database)


def _follow_move(database: Path) -> None:
    """Point what was logged before a move, rename or copy at the folder's new place."""
    new = artifacts_of(database).as_uri()
    with closing(sqlite3.connect(database, timeout=20)) as store, store:
        moved = store.execute(
            "SELECT DISTINCT artifact_location FROM experiments JOIN experiment_tags "
            "USING (experiment_id) WHERE key = ? AND artifact_location != ?",
            [OURS, new],
        ).fetchall()
        for (old,) in moved:
            for table, column in PLACES:
                store.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column} || '/', :old || '/') = 1",
                    {"old": old, "new": new},
                )
