"""Give each model one finished run, and keep the study's report on those runs current."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag
from mlflow.entities import Run as LoggedRun
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.file_utils import local_file_uri_to_path

from bagwise.pipeline import paths, stored
from bagwise.pipeline.params import Params
from bagwise.pipeline.tracking import flavor, local, ui
from bagwise.pipeline.tracking.content import Point, Run, Study, digest
from bagwise.pipeline.tracking.store import Store
from bagwise.tables.write import as_text

FINGERPRINT = "bagwise.fingerprint"
REPORT = "bagwise.report"  # the version of the report that the run holds
WRITER = "bagwise.writer"
EXPERIMENTS = "dvc.experiments"  # the DVC experiments that had this model
DAY = 24 * 3600 * 1000  # in MLflow's milliseconds


def update(client: MlflowClient, store: Store, params: Params) -> None:
    study = Study(params)
    logger = Logger(client, store, params.track.experiment)
    logger.close_abandoned()
    for name in study.evaluation.models:
        print(f"{name}: {logger.update(Run(study, name))}", flush=True)
    print(f"MLflow experiment {params.track.experiment!r} in {store}")


class Logger:
    def __init__(self, client: MlflowClient, store: Store, experiment: str) -> None:
        self.client, self.store = client, store
        self.experiment = self._experiment_id(experiment)
        self.writer = digest([socket.gethostname(), str(store.project)])  # who holds the lock
        self.dvc_experiment = os.environ.get("DVC_EXP_NAME")

    def update(self, run: Run) -> str:
        if not (logged := self._find(run)):
            self._log(run)
            return "logged"
        self._note_dvc_experiment(logged)
        if logged.data.tags.get(REPORT) == run.study.report_version:
            return "already logged"
        self._replace_report(logged, run)
        return "already logged; its report was updated"

    def close_abandoned(self) -> None:
        """End the runs of a killed stage. On a shared store, another project's may be alive."""
        experiments = [self.experiment]
        if self.store.file:  # there the lock rules out any other writer
            experiments = [each.experiment_id for each in self.client.search_experiments()]
        running = f"status = 'RUNNING' AND tags.`{WRITER}` != ''"
        for logged in self.client.search_runs(experiments, running):
            is_ours = self.store.file or logged.data.tags[WRITER] == self.writer
            if is_ours or logged.info.start_time < _now() - DAY:
                self._discard(logged.info.run_id)

    def _experiment_id(self, name: str) -> str:
        found = self.client.get_experiment_by_name(name)
        if found and found.lifecycle_stage == "active":
            return found.experiment_id
        if found:  # a deleted experiment keeps its name taken, and only an active one is renamed
            self.client.restore_experiment(found.experiment_id)
            self.client.rename_experiment(found.experiment_id, f"{name} ({_now()}, deleted)")
            self.client.delete_experiment(found.experiment_id)
        tags = {"mlflow.experimentKind": "custom_model_development"} | ui.VIEW
        if not self.store.file:
            return self.client.create_experiment(name, tags=tags)
        artifacts = local.artifacts_of(self.store.file).as_uri()
        return self.client.create_experiment(name, artifacts, tags | {local.OURS: "true"})

    def _find(self, run: Run) -> LoggedRun | None:
        same = f"status = 'FINISHED' AND tags.`{FINGERPRINT}` = '{run.fingerprint}'"
        return next(filter(_has_files, self.client.search_runs([self.experiment], same)), None)

    def _log(self, run: Run) -> None:
        """The run is finished last, so one that is finished is whole."""
        name = f"{run.name} ({self.dvc_experiment})" if self.dvc_experiment else run.name
        logged = self.client.create_run(self.experiment, tags=self._tags(run), run_name=name)
        run_id = logged.info.run_id
        try:
            flavor.log(self.client, logged.info, run)
            params = [Param(key, value) for key, value in run.params().items()]
            self.client.log_batch(run_id, _metrics(run.metrics()), params)
            self.client.log_inputs(run_id, [_dataset(run.study)])
            with TemporaryDirectory() as folder:
                _write_results(run, Path(folder))
                self.client.log_artifacts(run_id, folder)
            self._note_dvc_experiment(logged)
            self._attach_report(run_id, run)
            self.client.set_terminated(run_id)
        except BaseException:
            with suppress(Exception):  # if the store failed, `close_abandoned` does it later
                self._discard(run_id)
            raise

    def _discard(self, run_id: str) -> None:
        """Mark a partial run as killed and move it, with its model, out of sight."""
        logged = self.client.get_run(run_id)
        own = f"source_run_id = '{run_id}'"
        for model in self.client.search_logged_models([logged.info.experiment_id], own):
            self.client.delete_logged_model(model.model_id)
        self.client.set_terminated(run_id, "KILLED")
        self.client.delete_run(run_id)

    def _replace_report(self, logged: LoggedRun, run: Run) -> None:
        run_id = logged.info.run_id
        self.client.set_tag(run_id, REPORT, "changing")
        current = {f"figures/{figure.name}" for figure in run.study.figures}
        artifacts = get_artifact_repository(logged.info.artifact_uri, self.store.address())
        for figure in artifacts.list_artifacts("figures"):
            if figure.path not in current:
                with suppress(MlflowException):  # a server may let us write but not delete
                    artifacts.delete_artifacts(figure.path)
        self._attach_report(run_id, run)

    def _attach_report(self, run_id: str, run: Run) -> None:
        """All that depends on the study's other models."""
        self.client.log_artifact(run_id, str(paths.REPORT))
        self.client.log_artifacts(run_id, str(paths.FIGURES), "figures")
        self.client.log_batch(run_id, _metrics(run.standing()))
        tags = {"best": run.study.evaluation.best, REPORT: run.study.report_version}
        self.client.log_batch(run_id, tags=[RunTag(key, value) for key, value in tags.items()])

    def _note_dvc_experiment(self, logged: LoggedRun) -> None:
        names = logged.data.tags.get(EXPERIMENTS, "").split()
        if self.dvc_experiment and self.dvc_experiment not in names:
            newest_first = " ".join([self.dvc_experiment, *names])
            self.client.set_tag(logged.info.run_id, EXPERIMENTS, newest_first)

    def _tags(self, run: Run) -> dict[str, str]:
        tags = {
            FINGERPRINT: run.fingerprint,
            WRITER: self.writer,
            "model": run.name,
            "scored_by": run.evaluation.decided_by,
            "libraries": run.study.libraries,
            "mlflow.source.name": "dvc repro",
            "mlflow.source.type": "LOCAL",
        }
        with suppress(KeyError, OSError):  # a container's user may have no name
            tags["mlflow.user"] = getpass.getuser()
        if commit := _git_commit(self.store.project):
            tags["mlflow.source.git.commit"] = commit
        return tags


def _has_files(logged: LoggedRun) -> bool:
    """False if its folder on this machine was deleted."""
    uri = logged.info.artifact_uri
    return not uri.startswith("file:") or Path(local_file_uri_to_path(uri)).exists()


def _write_results(run: Run, folder: Path) -> None:
    for name, table in run.tables().items():
        cells = pd.DataFrame(table).map(lambda c: as_text(c) if isinstance(c, str) else c)
        stored.write(folder / "tables" / f"{name}.csv", cells.to_csv(index=False))
    stored.write(folder / "results" / "evaluation.json", run.evaluation)
    stored.write(folder / "results" / "explanation.json", run.explanation)
    stored.write(folder / "results" / "data.json", run.study.summary)


def _dataset(study: Study) -> DatasetInput:
    file = Path(study.params.data.file)
    source = json.dumps({"uri": file.as_posix()})
    profile = json.dumps({"num_rows": study.summary.n_train})
    dataset = Dataset(file.name, study.data_version, "local", source, profile=profile)
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])


def _metrics(points: list[Point]) -> list[Metric]:
    now = _now()
    return [Metric(point.key, point.value, now, point.step) for point in points]


def _git_commit(project: Path) -> str:
    """Empty before the first commit."""
    if not shutil.which("git"):
        return ""
    revision = os.environ.get("DVC_EXP_BASELINE_REV", "HEAD")
    command = ["git", "rev-parse", "--quiet", "--verify", revision]
    return subprocess.run(command, cwd=project, capture_output=True, text=True).stdout.strip()


def _now() -> int:
    return int(time.time() * 1000)
