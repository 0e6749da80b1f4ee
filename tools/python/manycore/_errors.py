"""Exceptions. Each carries the daemon's or the library's message."""

# A message is one line, so this stands between the lines of a traceback.
LINE_BREAK = " \N{PILCROW SIGN} "


class Error(Exception):
    """Any failure. `name` is that of manycore/error.h, such as "timeout" or "crashed"."""

    name = "failed"


class InvalidError(Error, ValueError):
    """A wrong argument, parameter or input."""

    name = "invalid"


class NotFoundError(Error, LookupError):
    """There is no such function, file or daemon."""

    name = "not_found"


class DisconnectedError(Error, ConnectionError):
    """The daemon is gone."""

    name = "disconnected"


class ForkedError(Error):
    """The future or pipeline belongs to the parent process."""

    name = "forked"


_KINDS = {kind.name: kind for kind in (InvalidError, NotFoundError, DisconnectedError, ForkedError)}


def from_name(name: str, message: bytes) -> Error:
    error = _KINDS.get(name, Error)(
        message.decode(errors="replace").replace(LINE_BREAK, "\n") or name
    )
    error.name = name
    return error
