"""Print the tables of docs/performance.md from the results of forests.py, and draw its chart."""

import json

import numpy as np
from forests import HERE, RESULTS
from matplotlib.figure import Figure
from tables import TABLES

LABELS = {
    "bagwise": "bagwise",
    "intelex": "intelex",
    "sklearn": "scikit-learn",
    "ydf": "YDF",
    "ranger": "ranger",
}


def median(runs: list[dict], key: str) -> float:
    return float(np.median([run[key] for run in runs])) if runs and key in runs[0] else np.nan


def lead(race: dict, key: str = "fit") -> float:
    peers = [median(runs, key) for name, runs in race.items() if name != "bagwise"]
    return np.nanmin(peers) / median(race["bagwise"], key)


def error(runs: list[dict]) -> float:
    return float(np.mean([run["error"] for run in runs]))


def excess_in_noise(race: dict) -> float:
    """Our mean error less scikit-learn's, in standard errors over seeds."""
    ours, theirs = ([run["error"] for run in race[name]] for name in ("bagwise", "sklearn"))
    deviations = np.concatenate([ours - np.mean(ours), theirs - np.mean(theirs)])
    variance = np.sum(deviations**2) / (len(deviations) - 2)
    noise = np.sqrt(variance * (1 / len(ours) + 1 / len(theirs)))
    return (np.mean(ours) - np.mean(theirs)) / max(noise, 1e-12)


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
    print()


def geometric_means(columns: list[list[float]]) -> list[str]:
    return [f"**{np.exp(np.nanmean(np.log(column))):.1f}**" for column in np.transpose(columns)]


def forest_times(results: dict) -> None:
    def cell(runs: list[dict]) -> str:
        return f"{median(runs, 'fit'):.3g} ({error(runs):.3f})" if runs else "stopped"

    names = list(next(iter(results.values()))["races"]["forest"])
    print_table(
        ["Table", "Rows x columns", "Trees", *(LABELS[name] for name in names)],
        [
            [table, f"{result['n_train']:,} x {result['n_columns']:,}", str(result["trees"])]
            + [cell(runs) for runs in result["races"]["forest"].values()]
            for table, result in results.items()
        ],
    )


def leads(results: dict) -> None:
    kinds = list(next(iter(results.values()))["races"])
    rows = {
        table: [lead(result["races"][kind]) for kind in kinds]
        + [lead(result["races"]["forest"], key) for key in ("predict", "predict_frame")]
        + [lead(result["races"]["forest, depth 5"], "predict")]
        for table, result in results.items()
    }
    print_table(
        [
            "Table",
            *(f"Fit: {kind}" for kind in kinds),
            "Predict",
            "Predict: DataFrame",
            "Predict: depth 5",
        ],
        [[table, *(f"{value:.1f}" for value in row)] for table, row in rows.items()]
        + [["**Geometric mean**", *geometric_means(list(rows.values()))]],
    )
    races = {
        (t, kind): race for t, result in results.items() for kind, race in result["races"].items()
    }
    print(f"All fits, geometric mean: {geometric_means([[lead(r)] for r in races.values()])[0]}")
    for key in ("predict", "predict_frame"):
        ratios = np.array([lead(race, key) for race in races.values()])
        mean, n_under = geometric_means(ratios[:, None])[0], np.sum(ratios < 2)
        print(f"{key}, all settings: geometric mean {mean}, under 2 in {n_under} of {len(ratios)}")
    for name, race in races.items():
        if abs(excess := excess_in_noise(race)) > 2.5:
            errors = f"{error(race['bagwise']):.4f} against {error(race['sklearn']):.4f}"
            print(f"{name}: error {errors}, {excess:+.1f} standard errors")
    print()


def other_costs(results: dict) -> None:
    def row(result: dict) -> list[str]:
        ours, theirs = (result["races"]["forest"][name] for name in ("bagwise", "sklearn"))
        seconds = {label: median(runs, "fit") for label, runs in result["importance"].items()}
        cells = [
            f"{median(ours, 'curve') / median(ours, 'fit'):.2f}",
            f"{seconds['ranger'] / seconds['bagwise']:.1f}",
            f"{seconds['ranger'] / seconds['all kinds']:.1f}",
            f"{median(theirs, 'bytes') / median(ours, 'bytes'):.1f}",
            f"{median(result['one_thread'], 'fit') / median(result['two_threads'], 'fit'):.2f}",
        ]
        return [cell.replace("nan", "") for cell in cells]

    print_table(
        ["Table", "Curve", "Permutation", "All importances", "Saved size", "Two threads"],
        [[table, *row(result)] for table, result in results.items()],
    )
    for trees, added in results.get("tall", {}).get("memory", {}).items():
        cells = ", ".join(f"{name} {size / 2**20:.0f} MiB" for name, size in added.items())
        print(f"Memory added by the tall fit, {trees} trees: {cells}")


def chart(results: dict) -> None:
    races = {table: result["races"]["forest"] for table, result in results.items()}
    order = sorted(races, key=lambda table: lead(races[table]))
    figure = Figure(figsize=(6.4, 5), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Fit time as a multiple of bagwise's")
    for name, marker, colour in (("intelex", "o", "#0072b2"), ("sklearn", "s", "#d55e00")):
        ratios = [
            median(races[t].get(name), "fit") / median(races[t]["bagwise"], "fit") for t in order
        ]
        label = {"intelex": "scikit-learn-intelex"}.get(name, LABELS[name])
        axes.plot(ratios, order, marker, color=colour, label=label)
    axes.axvline(1, color="#1c2430")
    axes.set_xticks(ticks := [1, 2, 4, 8, 16, 32, 64], [f"{tick}x" for tick in ticks])
    axes.minorticks_off()
    axes.grid(color="#e3e7ed")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(HERE.parent / "docs/images/fit-time.png", dpi=140)


if __name__ == "__main__":
    paths = {table: RESULTS / f"{table}.json" for table in TABLES}
    found = {table: json.loads(path.read_text()) for table, path in paths.items() if path.exists()}
    for section in (forest_times, leads, other_costs, chart):
        section(found)
