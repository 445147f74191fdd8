"""What is shared, and the secrets that let people in. They last as long as the server does."""

import secrets
import socket
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from ipaddress import ip_address
from typing import TYPE_CHECKING, Literal
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from histotopo.workspace.registry import Entry

Role = Literal["owner", "guest"]
ROLES: tuple[Role, ...] = ("guest", "owner")
ROLE_HEADER = "x-histotopo-role"
LOOPBACK = "127.0.0.1"


def _secrets() -> dict[Role, str]:
    return {role: secrets.token_urlsafe(24) for role in ROLES}


@dataclass(frozen=True)
class Share:
    url: str  # as visitors type it, with no slash at its end
    tokens: dict[Role, str] = field(default_factory=_secrets, repr=False)  # in links
    cookies: dict[Role, str] = field(default_factory=_secrets, repr=False)
    # Browsers share cookies between ports, so each server's needs a name of its own.
    cookie_name: str = field(default_factory=partial(secrets.token_hex, 4))

    @property
    def base_path(self) -> str:
        return urlsplit(self.url).path

    def announce(self) -> None:
        for role in ROLES:
            print(f"{role.capitalize()} link: {self.url}/?token={self.tokens[role]}", flush=True)


@dataclass
class Serving:
    # All that a guest sees, and pages start on the first. With its path, since an id can be used again.
    datasets: dict[str, str] = field(default_factory=dict)
    magnification: str | None = None  # that pages start on
    share: Share | None = None

    def add(self, entries: Iterable["Entry"]) -> None:
        self.datasets = self.datasets | {entry.id: entry.source.path for entry in entries}

    def withdraw(self, id: str) -> None:
        self.datasets = {other: path for other, path in self.datasets.items() if other != id}

    def entries(self) -> list["Entry"]:
        """Of `datasets`, those that are still there; or else the demo."""
        from histotopo.workspace.registry import Source, all_entries, demo_entry

        known = {entry.id: entry for entry in all_entries()}
        found = [
            known[id] for id, path in self.datasets.items() if id in known and known[id].owns(Source(path))
        ]
        return found or [demo_entry()]

    def first_magnification(self, offered: list[str]) -> str:
        return self.magnification if self.magnification in offered else offered[0]


SERVING = Serving()


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False


def direct_url(address: str | None, port: int) -> str:
    host = socket.gethostname() if address in (None, "", "0.0.0.0", "::") else str(address)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
