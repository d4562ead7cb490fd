"""Tracking to a real MLflow server, to one that is down, and with a password in the URI."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from mlflow import MlflowClient

from bagwise import BagwiseError
from bagwise.pipeline.tracking import store

PASSWORD = "s3cr@t/#pass"  # pasted as it is, without escapes


@pytest.fixture(scope="module")
def server(finished, loopback, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("server"), loopback.free_port()
    command = ["mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    command += ["--backend-store-uri", f"sqlite:///{folder}/server.db"]
    command += ["--artifacts-destination", folder, "--uvicorn-opts", "--log-level warning"]
    with type(finished)(folder).start(*command) as process:
        loopback.wait_for(port, process)
        yield f"127.0.0.1:{port}", folder


def runs_on(place, experiment):
    client = MlflowClient(f"http://{place}")
    return client, client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def test_a_server_gets_each_run_once_and_never_stores_the_password(
    project, server, monkeypatch, capfd, tmp_path
):
    place, folder = server
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:{PASSWORD}@{place}")
    project.stages("track")
    (project.path / "reports/report.html").write_text("another report")
    project.files("reports/figures")[0].unlink()
    project.stages("track")
    client, runs = runs_on(place, "study")
    assert sorted(run.info.run_name for run in runs) == ["forest", "line", "tree"]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{place}")
    client.download_artifacts(runs[0].info.run_id, "report.html", str(tmp_path))
    assert (tmp_path / "report.html").read_text() == "another report"
    figures = client.list_artifacts(runs[0].info.run_id, "figures")
    assert len(figures) == len(project.files("reports/figures"))
    assert "s3cr" not in "".join(capfd.readouterr())
    written = project.files(".") + [path for path in folder.rglob("*") if path.is_file()]
    assert any(path.name == "MLmodel" and path.is_relative_to(folder) for path in written)
    assert not [path for path in written if b"s3cr" in path.read_bytes()]


def test_with_the_server_down_the_results_stand(project, dead_port, monkeypatch, capfd):
    before = project.hashes()
    monkeypatch.setitem(store.FIRST_CONTACT, "MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:{PASSWORD}@127.0.0.1:{dead_port}")
    with pytest.raises(BagwiseError, match=rf"{dead_port} failed: .*(refused|timed out)") as caught:
        project.stages("track")
    printed = "".join(capfd.readouterr())
    assert "Best: line" in printed
    assert "s3cr" not in printed + str(caught.value)
    assert project.hashes() == before


def test_after_an_outage_the_next_run_catches_up_and_closes_only_abandoned_runs(
    project, server, loopback, monkeypatch
):
    place, _ = server
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{loopback.free_port()}")
    with pytest.raises(BagwiseError, match="refused"):
        project.set("track.experiment", "shared").stages("track")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{place}")
    project.stages("track")
    client, runs = runs_on(place, "shared")
    assert [run.info.status for run in runs] == ["FINISHED"] * 3

    experiment, writer = runs[0].info.experiment_id, "bagwise.writer"
    client.create_run(experiment, None, {writer: runs[0].data.tags[writer]}, "ours")
    client.create_run(experiment, None, {writer: "elsewhere"}, "a colleague's")
    client.create_run(experiment, 1, {writer: "elsewhere"}, "long abandoned")
    client.create_run(experiment, 1, {}, "another tool's")
    project.stages("track")
    running = [r.info.run_name for r in runs_on(place, "shared")[1] if r.info.status == "RUNNING"]
    assert running == ["a colleague's", "another tool's"]


@pytest.mark.parametrize("spelling", [PASSWORD, "s3cr%40t%2F%23pass"])
def test_the_login_reaches_the_server_and_a_refusal_does_not_show_it(
    project, monkeypatch, spelling
):
    received = []

    class Refuse(BaseHTTPRequestHandler):
        def do_GET(self):
            received.append(base64.b64decode(self.headers["Authorization"].split()[1]).decode())
            self.send_response(401)
            self.end_headers()
            self.wfile.write(f"wrong login {received[-1]}".encode())

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Refuse) as gate:
        threading.Thread(target=gate.serve_forever, args=[0.01], daemon=True).start()
        uri = f"http://ada:{spelling}@127.0.0.1:{gate.server_port}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        with pytest.raises(BagwiseError, match="401") as caught:
            project.stages("track")
        gate.shutdown()
    assert set(received) == {f"ada:{PASSWORD}"}
    assert "s3cr" not in str(caught.value)


@pytest.mark.parametrize(
    "uri",
    ["postgresql://ada:s3cr%40t@{}/runs", "mysql+pymysql://{}/runs?password=s3cr", "x://s3cr@{}"],
)
def test_other_stores_fail_without_showing_the_password(project, loopback, monkeypatch, uri):
    place = f"127.0.0.1:{loopback.free_port()}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.format(place))
    with pytest.raises(BagwiseError, match=place) as caught:
        project.stages("track")
    assert "s3cr" not in str(caught.value)


@pytest.mark.parametrize("uri", ["http://", "https://:5000", "http://ada:s3cr@"])
def test_a_uri_without_a_host_is_refused_before_any_request(tmp_path, monkeypatch, uri):
    monkeypatch.setattr(store.Store, "_open", lambda self: pytest.fail("it tried to connect"))
    with pytest.raises(BagwiseError, match="names no host"), store.Store(tmp_path, uri).connect():
        pass
