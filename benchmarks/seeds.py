"""Held-out error over more seeds, where forests.py finds ours higher than scikit-learn's."""

import tempfile
from pathlib import Path

import numpy as np
from contender import Contender
from forests import ROUNDS, THREADS, n_tries
from tables import TABLES, write_table

DEPTH, SEEDS = 5, range(ROUNDS, ROUNDS + 30)
SETTINGS = {
    "100k": "forest",
    "rare_class": "forest",
    "30%_missing": "bagging",
    "california_housing": "bagging",
}


def mean_error(contender: Contender, trees: int, tries: int) -> str:
    models = (contender.fit(trees, tries, DEPTH, seed) for seed in SEEDS)
    errors = [1 - model.score(contender.X_test, contender.y_test) for model in models]
    return f"{np.mean(errors):.4f} ± {np.std(errors, ddof=1) / len(errors) ** 0.5:.4f}"


if __name__ == "__main__":
    print("| Table | Model | bagwise | scikit-learn |")
    for table, kind in SETTINGS.items():
        with tempfile.TemporaryDirectory() as temporary:
            about = write_table(table, folder := Path(temporary))
            pair = [Contender(name, folder, THREADS) for name in ("bagwise", "sklearn")]
        cells = [mean_error(one, TABLES[table][1], n_tries(about)[kind]) for one in pair]
        print(f"| {table} | {kind} | {' | '.join(cells)} |", flush=True)
