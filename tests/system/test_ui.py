"""`bagwise ui` in a real browser."""

import re
import shutil
import socket

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from bagwise import BagwiseError
from bagwise.pipeline.tracking import ui


def test_the_runs_table_opens_on_loopback_only(project, loopback):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    port, outside = loopback.free_port(), []
    with project.start("bagwise", "ui", "--no-browser", "--port", port) as process:
        url = next(
            found[0] for line in process.stdout if (found := re.search(r"http://\S+#\S+", line))
        )
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]
        sockets = [each for member in family for each in member.net_connections()]
        assert {s.laddr for s in sockets if s.status == "LISTEN"} == {("127.0.0.1", port)}
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            page.set_viewport_size({"width": 1800, "height": 900})
            foreign = re.compile(r"^https?://(?!127\.0\.0\.1:)")
            page.route(foreign, lambda route: (outside.append(route.request.url), route.abort()))
            page.goto(url)
            for name in ("tree", "line", "forest"):
                expect(page.get_by_role("link", name=name, exact=True)).to_be_visible(
                    timeout=60_000
                )
            expect(page.get_by_role("columnheader", name="error_upper").first).to_be_visible()
        assert outside == []
        process.terminate()
        assert psutil.wait_procs(family, timeout=30)[1] == []


def test_before_the_first_run_it_says_so_and_makes_no_store(fresh, monkeypatch):
    monkeypatch.chdir(fresh.path)
    with pytest.raises(BagwiseError, match=r"no runs yet.*dvc repro"):
        ui.run(None, browser=False)
    assert not list(fresh.path.glob("mlflow.db*"))


def test_a_port_in_use_is_named(project, monkeypatch):
    monkeypatch.chdir(project.path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(BagwiseError, match=f"Port {port} is in use"):
            ui.run(port, browser=False)
