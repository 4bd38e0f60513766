"""The error for a file that cannot be used."""

from collections.abc import Iterator
from contextlib import contextmanager


class OgipError(ValueError):
    """A spectrum or response file is damaged, is of the wrong kind, or does not fit the others."""


@contextmanager
def blaming(file: object) -> Iterator[None]:
    """Turn a ValueError into an OgipError of one line that starts with the name of `file`."""
    try:
        yield
    except OgipError:
        raise
    except ValueError as error:
        raise OgipError(" ".join(f"{file}: {error}".split())) from error.__cause__
