"""Benchmarks through the command line and `dvc repro`: `pipeline.py [NAME ...]`. Linux only."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import joblib
import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.ensemble import BaggingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor
from tables import friedman

import bagwise

ROOT = Path(__file__).parents[1]
STAGES = ("prepare", "bootstrap-train", "oob-evaluate", "importance", "plot", "track")
BEIJING = "北京市空气质量数据.xlsx"
# A child inherits its parent's peak memory, so a small process starts the command and reads it.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def run(folder: Path, *command: str, **variables: str) -> tuple[float, float]:
    """Seconds, and peak GiB."""
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", MEASURE, *command],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - started, int(done.stdout) / 2**20


def clone(folder: Path) -> Path:
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    run(folder, sys.executable, "-m", "compileall", "src")
    return folder


def beijing(scratch: Path) -> None:
    """The Beijing example from nothing, with nothing changed, and with nothing compiled."""

    def fresh(name: str) -> Path:
        project = clone(scratch / name)
        shutil.copy(Path(os.environ["BAGWISE_DATA"], "studies", BEIJING), project / "data/raw")
        shutil.copy(project / "examples/beijing-pm25.yaml", project / "params.yaml")
        return project

    cache = {"NUMBA_CACHE_DIR": str(scratch / "kernels")}
    first = run(fresh("first"), "dvc", "repro", **cache)[0]
    whole = np.median([run(fresh(str(k)), "dvc", "repro", **cache)[0] for k in range(3)])
    print(f"From nothing: {whole:.1f} s; first-use compilation adds {first - whole:.1f} s")
    times = [[run(scratch / "0", "dvc", verb)[0] for verb in ("repro", "status")] for _ in range(5)]
    print(
        "Nothing changed: dvc repro {:.2f} s, dvc status {:.2f} s".format(*np.median(times, axis=0))
    )

    table = bagwise.read_table(scratch / "0/data/raw" / BEIJING)
    table = table[(table != 0).all(axis=1) & (table["PM2.5"] <= 200) & (table["SO2"] <= 20)]
    X, y = table[["SO2", "CO", "NO2", "O3"]].to_numpy(float), table["PM2.5"].to_numpy(float)
    warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
    for n_jobs in (None, 2):
        started, common = time.perf_counter(), {"oob_score": True, "n_jobs": n_jobs}
        for size in range(10, 200):
            BaggingRegressor(DecisionTreeRegressor(max_depth=5), size, **common).fit(X, y)
            RandomForestRegressor(size, max_features="sqrt", **common).fit(X, y)
        print(f"scikit-learn refits, n_jobs={n_jobs}: {time.perf_counter() - started:.1f} s")


def write_csv(path: Path, n_rows: int) -> None:
    X, y = friedman(n_rows, 20)
    pyarrow.csv.write_csv(pa.Table.from_pandas(X.add_prefix("x").assign(y=y)), path)


def scale(scratch: Path) -> None:
    """Seconds and peak GiB per stage: a tree, and 100 bagged and forest trees, on 20 columns."""
    print("| Rows |", " | ".join([*STAGES, "bagwise predict"]), "|")
    for n_rows in (20_000, 200_000, 2_000_000):
        project = clone(scratch / str(n_rows))
        write_csv(project / "data/raw/table.csv", n_rows)
        params = (project / "params.yaml").read_text().replace("diabetes.csv", "table.csv")
        params = params.replace("progression", "y").replace(
            "n_estimators: 200", "n_estimators: 100"
        )
        (project / "params.yaml").write_text(params)
        costs = [run(project, "dvc", "repro", "--single-item", stage) for stage in STAGES]
        write_csv(project / "new.csv", n_rows // 10)
        costs.append(run(project, "bagwise", "predict", "new.csv", "--out", "out.csv"))
        cells = " | ".join(f"{seconds:.1f} ({peak:.1f})" for seconds, peak in costs)
        print(f"| {n_rows:,} | {cells} |", flush=True)
        shutil.rmtree(project)


def reading(scratch: Path) -> None:
    """A CSV of 1 GB."""
    write_csv(scratch / "large.csv", 2_470_000)
    codes = [
        "import bagwise; bagwise.read_table('large.csv')",
        "import bagwise; bagwise.read_table('large.csv', encoding='utf-8')",
        "import pandas; pandas.read_csv('large.csv')",
    ]
    costs = [[run(scratch, sys.executable, "-c", code) for code in codes] for _ in range(3)]
    for code, (seconds, peak) in zip(codes, np.median(costs, axis=0), strict=True):
        print(f"{code}: {seconds:.1f} s, {peak:.1f} GiB")


def cluster(scratch: Path) -> None:
    """200 trees on 200,000 x 20: two local threads against two one-thread Dask workers."""
    from distributed import Client, LocalCluster

    frame, y = friedman(200_000, 20)
    X, model = frame.to_numpy(), bagwise.RandomForestRegressor(200, n_jobs=2, random_state=0)

    def seconds(size: int) -> tuple[float, float]:
        started, own = time.perf_counter(), time.process_time()
        model.set_params(n_estimators=size).fit(X, y)
        return time.perf_counter() - started, time.process_time() - own

    seconds(2)
    print(
        f"Local: {seconds(200)[0]:.1f} s; {model.committee_.members.nbytes() / 200e6:.1f} MB a tree"
    )
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": scratch}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers,
        Client(workers),
        joblib.parallel_config(backend="dask"),
    ):
        seconds(4)
        for size in (2, 200):
            print(
                "Cluster, {} trees: {:.1f} s; client and scheduler {:.1f} CPU s".format(
                    size, *seconds(size)
                )
            )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("beijing", "reading", "cluster", "scale"):
        print(f"\n{globals()[name].__doc__}")
        with tempfile.TemporaryDirectory() as temporary:
            globals()[name](Path(temporary))
