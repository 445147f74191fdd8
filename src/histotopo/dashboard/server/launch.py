"""Start the dashboard's server in this process."""

import os
import socket
from collections.abc import Iterable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from histotopo.dashboard.server.paths import APP_FOLDER
from histotopo.dashboard.server.sharing import LOOPBACK, SERVING, Share, direct_url, is_loopback
from histotopo.errors import InputError

if TYPE_CHECKING:
    from histotopo.workspace.registry import Entry


def serve(
    port: int,
    browser: bool,
    share: bool = False,
    address: str | None = None,
    url: str | None = None,
) -> None:
    """Serve what `SERVING` names, until interrupted.

    `url` is where a proxy in front of the server is reached.
    """
    address = address or ("0.0.0.0" if share and not url else LOOPBACK)
    if url and (urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).netloc):
        raise InputError(
            f"--url needs a whole address, such as https://lab.example.org/histotopo; got {url}."
        )
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        socket.create_server((address, port), family=family).close()
    except OSError as error:
        raise InputError(
            f"Port {port} of {address} cannot be used ({os.strerror(error.errno or 0)}). Choose another "
            "with --port."
        ) from error
    options = {"server.port": port, "server.address": address}
    if share or url or not is_loopback(address):
        SERVING.share = Share((url or direct_url(address, port)).rstrip("/"))
        if url:
            options["server.baseUrlPath"] = SERVING.share.base_path
        prepare_for_guests(SERVING.entries())
        SERVING.share.announce()
    if SERVING.share or not browser:
        options["server.headless"] = "true"

    # `streamlit run` reads the settings beside app.py, which `App.run` would ignore.
    from streamlit.web.cli import main

    main(
        ["run", str(APP_FOLDER / "app.py"), *(f"--{name}={value}" for name, value in options.items())],
        "streamlit",
    )


def prepare_for_guests(entries: "Iterable[Entry]") -> None:
    """Guests cannot extract, so what their pages need is started for them."""
    from histotopo.features.presets import USUAL
    from histotopo.jobs.requests import extraction_job
    from histotopo.workspace.registry import DEMO_ID, ensure_demo

    for entry in entries:
        if entry.id == DEMO_ID:
            ensure_demo()
        extraction_job(entry.selection, USUAL).start()
