"""Time bagwise beside its peers: `forests.py [TABLE ...]`. summary.py reads the results.

Each library runs in its own process, the peers in their own environment, and they take turns.
A peer far behind the fastest is stopped, or timed only once, since it cannot change a ratio.
"""

import json
import math
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from tables import TABLES, write_table

HERE = Path(__file__).parent
RESULTS = HERE / "results"
PEERS_PYTHON = os.environ.get("PEERS_PYTHON", str(HERE.parent / ".venv-peers/bin/python"))
THREADS, ROUNDS = 2, 5
COMMANDS = {
    "bagwise": [sys.executable, HERE / "contender.py"],
    "intelex": [PEERS_PYTHON, HERE / "contender.py"],
    "sklearn": [PEERS_PYTHON, HERE / "contender.py"],
    "ydf": [PEERS_PYTHON, HERE / "contender.py"],
    "ranger": ["Rscript", HERE / "ranger.R"],
}


class Process:
    """A contender, started on first use and again after it had to be stopped."""

    def __init__(self, name: str, folder: Path, threads: int = THREADS) -> None:
        self.command = [*COMMANDS[name], name, folder, str(threads)]
        self.child: subprocess.Popen | None = None

    def ask(self, *settings: int, patience: float | None = None) -> dict | None:
        """The contender's result, or None if it has not finished fitting in time."""
        if self.child is None:
            self.start()
        print(*settings, file=self.child.stdin, flush=True)
        try:
            answer = self.answers.get(timeout=patience)
            answer = answer and self.answers.get()  # the first line only says that fit is done
        except queue.Empty:
            self.stop()
            return None
        if answer is None:
            raise RuntimeError(f"{self.command} failed")
        return json.loads(answer)

    def start(self) -> None:
        self.child = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.answers: queue.Queue = queue.Queue()

        def listen(lines, answers) -> None:
            for line in lines:
                if line.startswith("result "):
                    answers.put(line.removeprefix("result "))
            answers.put(None)

        threading.Thread(target=listen, args=(self.child.stdout, self.answers), daemon=True).start()
        self.ask(2, 1, 1, 0, 0)  # imports, and loads compiled code

    def stop(self) -> None:
        if self.child:
            self.child.kill()
            self.child.wait()
        self.child = None


def installed() -> list[str]:
    probes = {
        "intelex": [PEERS_PYTHON, "-c", "import sklearnex"],
        "ranger": ["Rscript", "-e", "library(ranger)"],
    }
    return [
        name
        for name in COMMANDS
        if name not in probes
        or (shutil.which(probes[name][0]) and not subprocess.run(probes[name]).returncode)
    ]


def race(processes: dict[str, Process], *settings: int) -> dict[str, list[dict]]:
    runs: dict[str, list[dict]] = {name: [] for name in processes}
    fastest = math.inf  # of the peers
    for seed in range(ROUNDS):
        for name, process in processes.items():
            if seed and name != "bagwise":
                if not runs[name]:
                    continue
                spent = sum(run["fit"] for run in runs[name])
                far_behind = runs[name][0]["fit"] > 2 * fastest
                # scikit-learn's further seeds measure the noise in its error.
                if spent > ((4 if name == "sklearn" else 0) if far_behind else 15):
                    continue
            patience = None if name in ("bagwise", "sklearn") else 1 + 2 * min(fastest, 1e6)
            if run := process.ask(*settings, seed, 0, patience=patience):
                runs[name].append(run)
                fastest = fastest if name == "bagwise" else min(fastest, run["fit"])
    return runs


def n_tries(about: dict) -> dict[str, int]:
    """Columns per node, by kind of model."""
    columns = about["n_columns"]
    return {"forest": int(columns**0.5) if about["classify"] else columns // 3, "bagging": columns}


def memory_added(name: str, folder: Path, trees: int, tries: int) -> int:
    command = [*Process(name, folder).command, str(trees), str(tries)]
    return int(subprocess.check_output(command))


def benchmark(table: str, names: list[str]) -> dict:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        about, trees = write_table(table, folder), TABLES[table][1]
        tries = n_tries(about)["forest"]
        processes = {name: Process(name, folder) for name in names}
        alone = Process("bagwise", folder, threads=1)
        try:
            result = about | {"trees": trees, "races": {}}
            for kind, own_tries in n_tries(about).items():
                for depth in (0, 5):
                    label = f"{kind}, depth 5" if depth else kind
                    result["races"][label] = race(processes, trees, own_tries, depth)
            result["one_thread"], result["two_threads"] = [], []
            for seed in range(7):
                result["one_thread"].append(alone.ask(trees, tries, 0, seed, 0))
                result["two_threads"].append(processes["bagwise"].ask(trees, tries, 0, seed, 0))
            result["importance"] = {"bagwise": [], "all kinds": [], "ranger": []}
            for seed in range(3):
                for label, kinds in (("bagwise", 1), ("all kinds", 2)):
                    run = processes["bagwise"].ask(trees, tries, 0, seed, kinds)
                    result["importance"][label].append(run)
                peer = result["importance"]["ranger"]
                if "ranger" in names and sum(run["fit"] for run in peer) < 3:
                    peer.append(processes["ranger"].ask(trees, tries, 0, seed, 1))
            if table == "tall":
                result["memory"] = {
                    size: {n: memory_added(n, folder, size, tries) for n in ("bagwise", "sklearn")}
                    for size in (trees, 100)
                }
            return result
        finally:
            for process in (*processes.values(), alone):
                process.stop()


if __name__ == "__main__":
    RESULTS.mkdir(exist_ok=True)
    names = installed()
    for table in sys.argv[1:] or TABLES:
        print(f"{table}: {', '.join(names)}", flush=True)
        (RESULTS / f"{table}.json").write_text(json.dumps(benchmark(table, names)))
