"""Errors that a user can fix. Every interface shows them as one message, without a traceback."""

from collections.abc import Collection


class InputError(ValueError):
    """Bad input. The message names the cause and what to do."""


class UnreadableImage(InputError):
    """The message is the reason alone, such as "empty file"."""


def require_choice(what: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"Unknown {what} {value!r}. Choose from: {', '.join(map(str, choices))}.")


def explain(error: BaseException) -> str | None:
    """The message for a failure that is not a bug, or None for one that is."""
    import sqlite3

    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Close other programs, or choose one magnification, and try again."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    if isinstance(error, sqlite3.OperationalError):
        return f"The cache could not be used ({error}). Free some disk space and try again."
    if isinstance(error, sqlite3.DatabaseError):
        return (
            f"The cache is damaged ({error}). Clear it, on the Datasets page or with: histotopo cache --clear"
        )
    return None
