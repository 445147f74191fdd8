"""A link to what is on the page, for a colleague."""

import shlex
from dataclasses import replace
from urllib.parse import urlencode

import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.server.launch import prepare_for_guests
from histotopo.dashboard.server.sharing import SERVING
from histotopo.dashboard.widgets import address
from histotopo.dashboard.widgets.dialogs import dialog
from histotopo.dashboard.widgets.text import plain
from histotopo.workspace.registry import DEMO_ID, Entry


@dialog("A link to this view", "medium")
def copy_link(entry: Entry) -> None:
    state = address.current()
    parameters = replace(state, upload=None).parameters()
    lender = (state.borrowed or "").partition("/")[0]
    needed = [entry, *(each for each in access.visible_entries() if each.id == lender != entry.id)]
    shared = {each.id: each for each in SERVING.entries()}
    unshared = [each for each in needed if each.id not in shared]

    def share() -> None:
        access.require_owner()
        SERVING.add([*shared.values(), *unshared])
        prepare_for_guests(unshared)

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
    if state.upload:
        st.caption("Your upload is not in the link: no one else can see it.")
    if SERVING.share is None:
        st.write(
            "For a link that colleagues can open, start histotopo with this command, and come back here:"
        )
        st.code(
            shlex.join(["histotopo", "serve", "--share", *(each.name for each in needed)]),
            language=None,
            wrap_lines=True,
        )
    elif access.is_owner():
        for each in shared.values():
            if each.id != DEMO_ID:
                with st.container(horizontal=True, vertical_alignment="center"):
                    st.caption(f"Guests can see {plain(each.name)}.", width="stretch")
                    st.button(
                        "Withdraw",
                        key=f"withdraw-{each.id}",
                        on_click=SERVING.withdraw,
                        args=(each.id,),
                        size="small",
                    )
