"""A link to what is on the page, for a colleague."""

import shlex
from urllib.parse import urlencode

import streamlit as st

from histotopo.dashboard import access
from histotopo.dashboard.dialogs import dialog
from histotopo.dashboard.sharing import SERVING
from histotopo.dashboard.text import plain
from histotopo.workspace.registry import Entry


@dialog("A link to this view", "medium")
def copy_link(entry: Entry) -> None:
    parameters = {name: st.query_params.get_all(name) for name in st.query_params}
    if "image" in parameters:
        parameters.pop("borrowed", None)
    lender = parameters.get("borrowed", [""])[0].partition("/")[0]
    needed = [entry, *(each for each in access.visible_entries() if each.id == lender != entry.id)]
    unshared = [each for each in needed if each not in SERVING.entries()]

    def share() -> None:
        access.require_owner()
        SERVING.add([*SERVING.entries(), *unshared])

    if SERVING.share is None:
        st.write("This link works on this computer only.")
    elif unshared and access.is_owner():
        names = " or ".join(plain(each.name) for each in unshared)
        st.write(f"Guests cannot see {names}, so the link works for you only.")
        st.button("Let every guest see those images and their runs", on_click=share)
    else:
        parameters["token"] = [SERVING.share.tokens["guest"]]
        st.write("Anyone who has this link can open the view as a guest, until the server stops.")
    st.code(f"{st.context.url}?{urlencode(parameters, doseq=True)}", language=None, wrap_lines=True)
    if st.session_state.get("upload") and not parameters.keys() & {"image", "borrowed"}:
        st.caption("Your upload is not in the link: no one else can see it.")
    if SERVING.share is None:
        st.write(
            "For a link that colleagues can open, start histotopo with this command, and come back here:"
        )
        command = ["histotopo", "serve", "--share", *(each.source.path for each in needed)]
        st.code(shlex.join(command), language=None, wrap_lines=True)
