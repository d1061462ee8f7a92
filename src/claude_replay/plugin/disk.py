"""Living with pyfakefs, which puts a fake `os` in every module while its `fs` fixture is active."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


def is_faked() -> bool:
    return hasattr(os, "filesystem")


@contextmanager
def real_disk() -> Iterator[None]:
    filesystem = getattr(os, "filesystem", None)
    if filesystem:
        filesystem.pause()
    try:
        yield
    finally:
        if filesystem:
            filesystem.resume()
