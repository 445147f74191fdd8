"""Start the dashboard's server in this process."""

import os
import socket
from collections.abc import Sequence

from histotopo.dashboard.paths import APP_FOLDER
from histotopo.errors import InputError

FIRST_DATASET = "HISTOTOPO_FIRST_DATASET"
_LOOPBACK = "127.0.0.1"


def serve(dataset_ids: Sequence[str], port: int, browser: bool) -> None:
    """Serve until interrupted. Visitors start on the first of the datasets, if any are given."""
    try:
        socket.create_server((_LOOPBACK, port)).close()
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Choose another with --port."
        ) from error
    if dataset_ids:
        os.environ[FIRST_DATASET] = dataset_ids[0]
    print(f"histotopo is at http://localhost:{port}  (Ctrl-C stops it)", flush=True)

    # `streamlit run` reads the settings beside app.py, which `App.run` would ignore.
    from streamlit.web.cli import main

    options = [f"--server.port={port}", f"--server.address={_LOOPBACK}", "--logger.hideWelcomeMessage=true"]
    main(
        ["run", str(APP_FOLDER / "app.py"), *options, *([] if browser else ["--server.headless=true"])],
        "streamlit",
    )
