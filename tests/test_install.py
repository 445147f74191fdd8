"""The dashboard runs from wherever it was installed. Dependencies are borrowed from this environment."""

import subprocess
import sys
from pathlib import Path

import pytest

from histotopo.dashboard.widgets.navigation import PAGES
from tests.browser import Tab, serve

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(chromium, home, tmp_path, source):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "-o", tmp_path, ROOT], check=True, capture_output=True)
        package = next(tmp_path.glob("*.whl"))
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    site = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", site, package], check=True
    )
    command = [site / "bin" / "histotopo", "serve", "--no-browser", "--port", "{port}"]
    with (
        serve(home, command=command, env={"PYTHONPATH": str(site)}) as server,
        Tab(chromium, server.url) as tab,
    ):
        assert tab.traces()
        assert "Deploy" not in tab.text  # the packaged settings were read
        for title, _ in PAGES.values():
            tab.go(title)
            assert tab.page.title().startswith(title)
    assert list(site.rglob("kernel.*.nbi")), "the installed copy ran, and cached its kernel"


def test_streamlit_run(chromium, home):
    command = [sys.executable, "-m", "streamlit", "run", ROOT / "app.py", "--server.port={port}"]
    command.append("--server.headless=true")
    with serve(home, command=command) as server, Tab(chromium, f"{server.url}/search") as tab:
        assert len(tab.tiles) == 6
