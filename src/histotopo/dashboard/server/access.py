"""Who is looking, and what they may see and do. The gate says who, afresh for every connection."""

import re

import streamlit as st

from histotopo.dashboard.server.sharing import ROLE_HEADER, SERVING
from histotopo.errors import InputError
from histotopo.storage.home import workspace_folder
from histotopo.workspace.registry import Entry, all_entries, list_entries

_PATH = re.compile(r"(?<![\w.…])(?:[A-Za-z]:\\|\\\\|~?/)[^\s'\"]+")


def is_owner() -> bool:
    return SERVING.share is None or st.context.headers.get(ROLE_HEADER) == "owner"


def require_owner() -> None:
    if not is_owner():
        raise InputError("Only the owner can do that.")


def visible_entries() -> list[Entry]:
    return all_entries() if is_owner() else SERVING.entries()


def told(message: str) -> str:
    """A message as this visitor may see it: for a guest, without the host's paths."""
    return all_told([message])[0]


def all_told(messages: list[str]) -> list[str]:
    if is_owner():
        return messages
    # The paths that are known go first, since those can hold spaces.
    known = [str(workspace_folder()), *(path for entry in list_entries() for path in entry.source.paths)]
    paths = re.compile("|".join(map(re.escape, sorted(known, key=len, reverse=True))))
    return [_PATH.sub("…", paths.sub("…", message)) for message in messages]
