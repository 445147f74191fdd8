"""One step in the browser's history for each action, so that Back returns to the view as it was.

Streamlit sends a message for every parameter that changes, and the browser makes each a step. So only a
run's last is sent. On a change of page, even that would be a step too many, and none is sent: links
already carry the new page's controls (see `navigation.link`). A parameter that a page sets on arrival
therefore reaches the address only with the user's next action.
"""

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

_SHORT = 8192  # bytes. A longer message is a chart or a picture, and is not worth parsing.


class OneStepAnAction:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            visit = _Visit(receive, send)
            receive, send = visit.from_browser, visit.to_browser
        await self.app(scope, receive, send)


class _Visit:
    def __init__(self, receive: Receive, send: Send) -> None:
        self.receive, self.send = receive, send
        self.page, self.changing_page = "", False
        self.address: Message | None = None  # held until the run ends

    async def from_browser(self) -> Message:
        message = await self.receive()
        if (asked := BackMsg.FromString(message.get("bytes") or b"")).HasField("rerun_script"):
            run = asked.rerun_script
            self.changing_page = self.page not in ("", run.page_script_hash) and not run.is_history_navigation
        return message

    async def to_browser(self, message: Message) -> None:
        data = message.get("bytes") or b""
        told = ForwardMsg.FromString(data if len(data) < _SHORT else b"")
        self.page = told.navigation.page_script_hash or self.page
        if told.HasField("page_info_changed"):
            self.address = None if self.changing_page else message
            return
        if told.HasField("script_finished") and (address := self.address):
            self.address = None
            await self.send(address)
        await self.send(message)
