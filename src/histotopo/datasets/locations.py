"""Where a row's image is, and how to read it."""

from typing import NamedTuple

import pandas as pd

from histotopo.topology.sample import Sample


class Location(NamedTuple):
    path: str
    bits: int | None = None

    def load(self) -> Sample:
        """Raises UnreadableImage, whose message is the reason alone."""
        from histotopo.images.decode import decode, read_bytes

        return Sample(decode(read_bytes(self.path), self.bits))

    def read(self) -> Sample:
        """Errors name the file."""
        from histotopo.images.decode import naming

        with naming(self.path):
            return self.load()

    @property
    def key(self) -> str:
        return f"{self.bits}:{self.path}"


def locations(rows: pd.DataFrame) -> list[Location]:
    bits = int(rows["bits"].iloc[0]) if "bits" in rows and len(rows) else None
    return [Location(path, bits) for path in rows["path"].tolist()]


def read_row(table: pd.DataFrame, row: int) -> Sample:
    return locations(table.iloc[[row]])[0].read()
