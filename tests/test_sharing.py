"""Every server here binds to loopback."""

import contextlib
import http.client
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from histotopo.dashboard.server import access, gate
from histotopo.dashboard.server.sharing import ROLE_HEADER, SERVING, Serving
from histotopo.dashboard.widgets import job_panels
from histotopo.dashboard.widgets.navigation import PAGES
from histotopo.features.entries import pixel_digest
from histotopo.jobs.requests import training_job
from histotopo.models.settings import Training
from histotopo.workspace.registry import Selection, Source, add_entry, demo_entry, remove_entry
from tests.browser import Tab, free_port, listens, serve, wait_until
from tests.samples import run, run_json, save, texture, write_cohort
from tests.test_install import ROOT

LABELS = ("**bold** <i>&amp; :smile: $x$", "=1+1 [a](b) `c`")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    home, data = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("secret place")
    root = write_cohort(data / "public", grains=zip(LABELS, (2.0, 0.7), strict=True))
    private = write_cohort(data / "private", 2, 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HISTOTOPO_HOME", str(home))
        add_entry(Source(str(private)))
        hidden = run_json("train", private, "--name", "private run")["run"]
        run("train", root, "--name", LABELS[0])
    with serve(home, root, "--share", "--address", "127.0.0.1") as server:
        server.root, server.hidden = root, hidden
        yield server


def ask(server, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request(method, path, headers=headers)
    return connection.getresponse()


@pytest.mark.parametrize(
    "path",
    ["/", "/search", "/media/x.png", "/_stcore/health", "/_stcore/upload_file/a/b", "/?token=wrong%C3%A9"],
)
@pytest.mark.parametrize("method", ["GET", "PUT"])
def test_without_a_token_every_route_refuses(shared, path, method):
    assert ask(shared, path, method, **{ROLE_HEADER: "owner"}).status == 401


def test_a_token_is_exchanged_for_a_cookie(shared):
    upgrade = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "a" * 22 + "==",
    }
    assert ask(shared, "/_stcore/stream", **upgrade).status == 403
    answer = ask(shared, f"/search?k=3&{urlsplit(shared.link('Guest')).query}")
    cookie = answer.headers["set-cookie"]
    assert (answer.status, answer.headers["location"], "HttpOnly" in cookie) == (303, "/search?k=3", True)
    cookie = cookie.partition(";")[0]
    assert ask(shared, "/_stcore/stream", Cookie=cookie, **upgrade).status == 101
    assert ask(shared, "/", Cookie=cookie, Origin="http://other.example").status == 403
    assert (
        ask(shared, "/_stcore/upload_file/a/b", "PUT", Cookie=cookie, **{"Content-Length": str(2**30)}).status
        == 413
    )


@pytest.mark.parametrize("address", ["0.0.0.0", "192.0.2.1", None])
def test_a_network_address_is_gated_however_it_was_set(monkeypatch, capsys, address):
    options = {"server.address": address, "server.port": 8501, "server.baseUrlPath": ""}
    monkeypatch.setattr(gate.config, "get_option", options.get)
    monkeypatch.setattr(SERVING, "share", None)
    gate.Gate(None)
    assert SERVING.share.tokens["owner"] in capsys.readouterr().out


def test_a_guest_sees_only_what_is_shared_and_changes_nothing(chromium, shared):
    with Tab(chromium, shared.link("Guest")) as tab:
        tab.context.set_extra_http_headers({ROLE_HEADER: "owner"})
        tab.open(f"{shared.url}/results?dataset=private&run={shared.hidden}")
        assert tab.parameters["dataset"] == "public"
        for title, _ in PAGES.values():
            tab.go(title)
            assert not re.search("private|secret place", tab.text)
            forbidden = re.compile(
                "Add a dataset|Rename|Remove$|Clear the cache|^Train$|^Tile$|^Compare$|^Extract$"
            )
            assert not tab.page.get_by_role("button", name=forbidden).count()
        tab.open(f"{shared.url}/search?recipe=structure")
        tab.sees("Only the owner")
    with Tab(chromium, shared.link("Owner")) as tab:
        tab.choose("Dataset", "private")
        tab.go("Results")
        tab.sees("Rename or delete")


def test_a_folder_that_takes_a_removed_datasets_name_is_not_shared(tmp_path):
    for name in ("public", "private"):
        save(tmp_path / name / "images" / "1.png")
    serving, public = Serving(), add_entry(Source(str(tmp_path / "public" / "images")))
    serving.add([public])
    assert serving.entries() == [public]
    remove_entry(public)
    assert add_entry(Source(str(tmp_path / "private" / "images"))).id == public.id
    assert serving.entries() == [demo_entry()]


def test_the_server_refuses_a_guests_large_jobs(monkeypatch, cohort):
    monkeypatch.setattr(access, "is_owner", lambda: False)
    job = training_job(Selection(Source(str(cohort))), Training())
    job_panels.start(job)
    assert job.status().state == "new"


def test_a_link_reproduces_the_view_and_an_upload_stays_private(chromium, shared, tmp_path):
    with Tab(chromium, shared.link("Owner")) as owner:
        owner.go("Search")
        owner.sees("Nearest")
        owner.choose("Recipe", "topoc")
        owner.nudge("Results")
        owner.click("Random")
        owner.click("Copy link")
        link = owner.page.get_by_role("dialog").locator("code").last.inner_text()
        assert urlsplit(shared.link("Owner")).query not in link
        with Tab(chromium, link) as guest:
            guest.sees("Nearest")
            assert (guest.tiles, "You are a guest" in guest.text) == (owner.tiles, True)
            guest.click("Upload")
            guest.upload(save(tmp_path / "mine.png", texture(900, 0.7)))
            assert guest.tiles[0] == "mine.png"
            assert not [
                url
                for url in guest.requests
                if url.startswith(f"{shared.url}/media/") and not url.endswith(".svg")
            ]
            with Tab(chromium, f"{guest.page.url}&{urlsplit(shared.link('Guest')).query}") as other:
                assert "mine.png" not in other.tiles
    traces = (
        b"mine.png",
        pixel_digest(texture(900, 0.7)).encode(),
        (tmp_path / "mine.png").read_bytes()[-200:],
    )
    for path in filter(Path.is_file, shared.home.rglob("*")):
        with contextlib.suppress(FileNotFoundError):
            assert not any(each in bytes(path) + path.read_bytes() for each in traces)


def test_a_query_from_another_dataset_reaches_a_guest_only_once_that_is_shared(chromium, home, tmp_path):
    labelled, mine = (
        write_cohort(tmp_path / "labelled"),
        write_cohort(tmp_path / "mine", 2, 1, (("fine", 0.7),)),
    )
    run("extract", mine, "--preset", "thir")
    add_entry(Source(str(mine)))
    with (
        serve(home, labelled, "--share", "--address", "127.0.0.1") as server,
        Tab(chromium, server.link("Owner")) as owner,
    ):
        owner.open(f"{server.url}/search?dataset=mine")
        owner.choose("Look in another dataset", "labelled")
        owner.sees("vote: fine")
        owner.page.go_back()
        owner.settle()
        assert owner.parameters == {"dataset": "mine"}
        owner.page.go_forward()
        owner.sees("vote: fine")
        assert owner.tiles[0] == "fine/patient-f0/0.png"
        owner.choose("Its patient", "patient-f0")  # both datasets have that id, and only the user can tell
        assert not any("patient-f0" in name for name in owner.tiles[1:])
        with Tab(chromium, f"{owner.page.url}&{urlsplit(server.link('Guest')).query}") as guest:
            guest.sees("Nearest")
            assert guest.tiles[0] == "coarse/patient-c0/0.png"
        owner.click("Copy link")
        assert "token" not in owner.text
        owner.click("Let every guest see")
        with Tab(chromium, owner.page.get_by_role("dialog").locator("code").inner_text()) as guest:
            guest.sees("vote: fine")
            assert guest.tiles == owner.tiles
            guest.click("Why?", "link")
            guest.sees("counts of patches agree")
            guest.sees("mine · patient-f0 · 0.png")
            owner.click("Withdraw", nth=1)
            guest.open(f"{server.url}/datasets?dataset=mine")
            assert guest.parameters["dataset"] == "labelled"
        owner.open(server.link("Guest"))
        assert "You are a guest" not in owner.text


def test_text_stays_text(chromium, shared, tmp_path, monkeypatch):
    with Tab(chromium, shared.link("Guest")) as tab:
        tab.sees("Threshold (dark")
        assert all(label in tab.chart().text_content() for label in LABELS)
        tab.go("Search")
        assert f"vote: {LABELS[0]}," in tab.text
        tab.go("Results")
        assert f"Decision threshold for {LABELS[1]}" in tab.text
        assert b",'=1+1" in tab.download("Predictions")
        monkeypatch.setenv("HISTOTOPO_HOME", str(shared.home))
        run("report", shared.root, "--out", tmp_path / "r.html", "--no-umap")
        tab.requests.clear()
        tab.open((tmp_path / "r.html").as_uri())
        assert tab.page.locator("h3").inner_text() == LABELS[0]
        assert all(label in tab.chart().text_content() for label in LABELS)
        assert tab.page.locator(".js-plotly-plot").count() == 11
        assert all(url.startswith(("file:", "data:", "blob:")) for url in tab.requests)


def test_a_report_holds_images_and_patients_only_if_asked(cohort, tmp_path):
    for options, included in (((), False), (("--images", "--patients"), True)):
        run("report", cohort, "--out", tmp_path / "r.html", "--no-umap", *options)
        body = (tmp_path / "r.html").read_text("utf-8").partition("<h1>cohort")[2]
        assert ("patient-c" in body, "<img" in body, str(tmp_path) in body) == (included, included, False)


def test_a_guests_error_holds_no_host_path(chromium, shared):
    away = shared.root.rename(shared.root.with_name("unplugged"))
    try:
        with Tab(chromium, shared.link("Guest")) as tab:
            wait_until(lambda: tab.open(tab.page.url) or "does not exist" in tab.text)
            assert "secret" not in tab.text and "place" not in tab.text
    finally:
        away.rename(shared.root)


def test_behind_nginx_with_tls_under_a_sub_path(chromium, home, listed, cohort, tmp_path):
    if not (shutil.which("nginx") and shutil.which("openssl")):
        pytest.skip("no nginx or openssl")
    port, key, certificate = free_port(), tmp_path / "key.pem", tmp_path / "cert.pem"
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=localhost",
        "-keyout",
        key,
        "-out",
        certificate,
    ]
    subprocess.run(command, check=True, capture_output=True)
    documented = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/sharing.md").read_text("utf-8"), re.DOTALL)[1]
    with serve(home, cohort, "--url", f"https://127.0.0.1:{port}/histotopo") as server:
        folders = "".join(
            f"{name}_temp_path {tmp_path};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (tmp_path / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http "
            f"{{ access_log off; {folders} server {{"
            f"listen 127.0.0.1:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};"
            f"{documented.replace('8501', str(server.port))} }} }}"
        )
        with subprocess.Popen(["nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf"]) as proxy:
            try:
                wait_until(lambda: listens(port))
                assert ask(server, "/histotopo/").status == 401  # loopback grants nothing
                with Tab(chromium, server.link("Guest")) as tab:
                    tab.sees("Threshold (dark")
                    tab.go("Search")
                    tab.sees("Nearest")
                    tab.click("Upload")
                    tab.upload(save(tmp_path / "mine.png", texture(0)))
                    assert tab.tiles[0] == "mine.png"
                    ours = [each for each in tab.context.cookies() if each["httpOnly"]]
                    assert ours and all(each["secure"] for each in ours if each["path"] == "/histotopo")
            finally:
                proxy.terminate()
