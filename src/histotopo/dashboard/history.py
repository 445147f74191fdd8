"""One step in the browser's history for each change of page, so that Back returns to the view as it was.

While changing pages, Streamlit takes the old page's controls out of the address and puts the new page's
in, each by a message of its own. The browser makes every one a step, under the old page's path. Links
already carry the new page's controls (see `navigation.link`), so those messages can be left out. With them
goes any parameter that a page sets on arrival, until the user next acts.
"""

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

_SHORT = 8192  # bytes. A longer message is a chart or a picture, and is not worth parsing.


class OneStepAPage:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        page, changing = "", False

        async def from_browser() -> Message:
            nonlocal changing
            message = await receive()
            if (asked := BackMsg.FromString(message.get("bytes") or b"")).HasField("rerun_script"):
                run = asked.rerun_script
                changing = bool(page) and run.page_script_hash != page and not run.is_history_navigation
            return message

        async def to_browser(message: Message) -> None:
            nonlocal page
            if 0 < len(data := message.get("bytes") or b"") < _SHORT:
                told = ForwardMsg.FromString(data)
                if changing and told.HasField("page_info_changed"):
                    return
                page = told.navigation.page_script_hash or page
            await send(message)

        ends = (from_browser, to_browser) if scope["type"] == "websocket" else (receive, send)
        await self.app(scope, *ends)
