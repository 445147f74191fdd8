"""Where the app's files are: inside the package when installed from a wheel, else in the checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[2]
APP_FOLDER = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parents[1]
SHELL = _PACKAGE / "dashboard" / "server" / "shell.py"
