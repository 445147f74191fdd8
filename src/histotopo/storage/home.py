"""Where the workspace is."""

import os
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path


def workspace_folder(*parts: str) -> Path:
    """A folder in the workspace, made if need be. Only the user can enter a new workspace."""
    home = Path(os.environ.get("HISTOTOPO_HOME") or user_data_path("histotopo", appauthor=False))
    home = home.expanduser().absolute()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = home.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def writing(what: str) -> FileLock:
    """Held by whoever checks and then changes something in the workspace, such as a name."""
    return FileLock(workspace_folder() / f".{what}.lock")
