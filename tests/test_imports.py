"""Downloads, from a local server, and uploads."""

import hashlib
import io
import shutil
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from histotopo import InputError, open_dataset
from histotopo.datasets import archives
from histotopo.datasets.public import PUBLIC
from histotopo.workspace.imports import store_images
from tests.samples import run, run_json


@pytest.fixture
def mirror(cohort, tmp_path, monkeypatch):
    class Choosy(SimpleHTTPRequestHandler):
        """As Zenodo is."""

        def do_GET(self):
            self.send_error(403) if "python" in self.headers["User-Agent"] else super().do_GET()

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Choosy, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, kind in (("kather", "zip"), ("breakhis", "gztar")):
            archive = Path(shutil.make_archive(tmp_path / name, kind, cohort))
            checksum = PUBLIC[name].sha256 and hashlib.sha256(archive.read_bytes()).hexdigest()
            url = f"http://127.0.0.1:{server.server_port}/{archive.name}"
            monkeypatch.setitem(
                PUBLIC, name, replace(PUBLIC[name], url=url, size=archive.stat().st_size, sha256=checksum)
            )
        yield
        server.shutdown()


@pytest.mark.parametrize("name", PUBLIC)
def test_download(mirror, name, capsys):
    assert len(open_dataset(run_json("download", name)["path"])) == 40
    assert "Cite:" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "file", "cause"),
    [("kather", "kather.zip", "checksum"), ("breakhis", "breakhis.tar.gz", "cannot be unpacked")],
)
def test_a_bad_download_leaves_nothing(mirror, tmp_path, name, file, cause):
    (tmp_path / file).write_bytes(b"something else")
    with pytest.raises(SystemExit, match=cause):
        run("download", name, "--out", tmp_path / "out")
    (tmp_path / file).unlink()
    with pytest.raises(SystemExit, match=r"could not be fetched \(HTTP 404"):
        run("download", name, "--out", tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


def test_ubc_ocean_says_how_to_get_it():
    with pytest.raises(SystemExit, match="Kaggle"):
        run("download", "ubc-ocean")


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, b"pixels")
    return [("mine.zip", buffer)]


def test_a_zip_becomes_a_dataset():
    assert open_dataset(
        store_images(zipped("set/é/1.png", "set\\b\\1.png", "__MACOSX/set/._1.png"))
    ).classes == ["b", "é"]


@pytest.mark.parametrize("name", ["../out.png", "a/../../out.png", "..\\out.png", "C:\\out.png"])
def test_a_zip_writes_only_inside_its_folder(home, name):
    with pytest.raises(InputError, match="outside"):
        store_images(zipped("a.png", name))
    assert not list(home.parent.rglob("*.png"))


def test_a_zip_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(InputError, match="The limit is"):
        store_images(zipped("a.png", "b.png"))
