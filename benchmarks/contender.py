"""One library in a process of its own: `contender.py NAME FOLDER THREADS [TREES TRIES]`.

Each input line is "trees tries depth seed importance". A depth of 0 is no limit, and importance is
0 for none, 1 for permutation, or 2 for all kinds. It is answered by a line when the fit ends, and a
line of JSON when all is measured. With TREES and TRIES, it prints the memory of one fit instead.
Every library gets the table in memory, in its best form: categories natively where it has them,
and gaps filled beforehand where it cannot take them.
"""

import copy
import ctypes
import json
import pickle
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return float(np.median(times)), result


def peak_bytes() -> int:
    """The most memory held since the last call (Linux)."""
    status = Path("/proc/self/status").read_text()
    Path("/proc/self/clear_refs").write_text("5")
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


class Contender:
    def __init__(self, name: str, folder: Path, threads: int) -> None:
        self.name, self.threads = name, threads
        about = json.loads((folder / "table.json").read_text())
        table = np.fromfile(folder / "table.f64").reshape(about["n_rows"], -1)
        self.classify, n_train = about["classify"], about["n_train"]
        X, y = (
            np.ascontiguousarray(table[:, :-1]),
            table[:, -1].astype(int if self.classify else float),
        )
        if name == "intelex":
            X = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)
        frame = pd.DataFrame(X).add_prefix("x")
        native = about["categories"] if name in ("bagwise", "ydf") else []
        for j in native:
            text = frame[f"x{j}"].map("level{:.0f}".format, na_action="ignore")
            frame[f"x{j}"] = (
                text.astype("category") if name == "bagwise" else text.fillna("").astype(object)
            )
        self.y, self.y_test, self.frame_test = y[:n_train], y[n_train:], frame[n_train:].copy()
        self.X, self.X_test = (
            (frame[:n_train], self.frame_test) if native else np.split(X, [n_train])
        )
        if name == "ydf":
            self.X = {c: v.to_numpy() for c, v in frame[:n_train].assign(y=self.y).items()}
            self.X_test = {c: v.to_numpy() for c, v in self.frame_test.items()}

    def fit(self, trees: int, tries: int, depth: int, seed: int) -> Any:
        if self.name == "ydf":
            import ydf

            return ydf.RandomForestLearner(
                label="y",
                task=ydf.Task.CLASSIFICATION if self.classify else ydf.Task.REGRESSION,
                num_trees=trees,
                num_candidate_attributes=tries,
                max_depth=depth + 1 if depth else -1,  # YDF counts the root
                min_examples=1,
                winner_take_all=False,
                compute_oob_performances=False,
                num_threads=self.threads,
                random_seed=seed,
            ).train(self.X, verbose=0)
        module = {"sklearn": "sklearn.ensemble", "intelex": "sklearnex.ensemble"}.get(
            self.name, "bagwise"
        )
        kind = "RandomForestClassifier" if self.classify else "RandomForestRegressor"
        forest = getattr(__import__(module, fromlist=[kind]), kind)
        params = {"max_features": tries, "max_depth": depth or None, "random_state": seed}
        return forest(trees, n_jobs=self.threads, **params).fit(self.X, self.y)

    def measure(self, *settings: int) -> dict[str, float]:
        def fit() -> Any:
            model = self.fit(*settings[:4])
            if settings[4]:
                import bagwise

                options = {"max_rows": len(self.y), "impurity_oob": settings[4] == 2}
                bagwise.oob_importance(model, self.X, self.y, **options)
            return model

        seconds, model = timed(fit)
        result = {"fit": seconds}
        print("result fitted", flush=True)
        result["predict"], guess = timed(lambda: model.predict(self.X_test), 3)
        result["predict_frame"] = timed(lambda: model.predict(self.frame_test), 3)[0]
        if self.name == "ydf" and self.classify:
            top = guess.argmax(axis=1) if guess.ndim == 2 else (guess > 0.5).astype(int)
            guess = np.array(model.label_classes()).astype(int)[top]
        misses = (
            guess != self.y_test
            if self.classify
            else (guess - self.y_test) ** 2 / self.y_test.var()
        )
        result["error"] = float(np.mean(misses))
        if self.name in ("bagwise", "sklearn"):
            result["bytes"] = self.saved_size(model)
        if self.name == "bagwise":
            import bagwise

            result["curve"] = timed(lambda: bagwise.oob_curve(model, self.X, self.y))[0]
        return result

    def memory_added(self, trees: int, tries: int) -> int:
        """Freed memory would be reused unseen, so the warm-up is small and gives its back."""
        few = copy.copy(self)
        few.X, few.y = self.X[:5000], self.y[:5000]
        few.fit(2, tries, 0, 0)
        ctypes.CDLL(None).malloc_trim(0)
        peak_bytes()
        before = peak_bytes()
        self.fit(trees, tries, 0, 0)
        return peak_bytes() - before

    def saved_size(self, model: Any) -> int:
        if self.name == "sklearn":
            return len(pickle.dumps(model))
        import bagwise

        with tempfile.TemporaryDirectory() as folder:
            bagwise.save(model, Path(folder, "model"))
            return Path(folder, "model").stat().st_size


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "X has feature names")
    contender = Contender(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
    if sys.argv[4:]:
        print(contender.memory_added(*map(int, sys.argv[4:])))
        sys.exit()
    for line in sys.stdin:
        print("result", json.dumps(contender.measure(*map(int, line.split()))), flush=True)
