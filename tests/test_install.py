"""The dashboard runs from wherever it was installed. Dependencies are borrowed from this environment."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.browser import Tab, serve
from tests.samples import lend_compiled_code

ROOT = Path(__file__).parents[1]


def test_installed_outside_the_checkout(chromium, home, listed, tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, ROOT], check=True)
    site, wheel = tmp_path / "site", next(tmp_path.glob("*.whl"))
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", site, wheel], check=True)
    packaged = {path.name for path in site.rglob("*")}
    sources = [path for name in ("src", "pages") for path in (ROOT / name).rglob("*.*")]
    assert [path for path in sources if "__pycache__" not in path.parts and path.name not in packaged] == []
    lend_compiled_code(site)
    command = [site / "bin" / "histotopo", "serve", "--no-browser", "--port", "{port}"]
    with (
        serve(home, command=command, env={"PYTHONPATH": str(site)}) as server,
        Tab(chromium, server.url) as tab,
    ):
        assert tab.traces()
        assert "Deploy" not in tab.text  # the packaged settings were read
        for title in ("Datasets", "Inspector"):
            tab.go(title)
            assert tab.page.title().startswith(title)


@pytest.mark.long
def test_streamlit_run(chromium, home, listed):
    command = [sys.executable, "-m", "streamlit", "run", ROOT / "app.py", "--server.port={port}"]
    command.append("--server.headless=true")
    with serve(home, command=command) as server, Tab(chromium, f"{server.url}/search") as tab:
        assert len(tab.tiles) == 6
