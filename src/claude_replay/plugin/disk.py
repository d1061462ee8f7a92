"""Living with pyfakefs, which puts a fake `os` in every module while its `fs` fixture is active."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any


def is_faked() -> bool:
    return "filesystem" in vars(os)  # asked for each report, and a failing `hasattr` is slow


def real_disk() -> AbstractContextManager[None]:
    return _paused(os.filesystem) if is_faked() else nullcontext()  # type: ignore[attr-defined]


@contextmanager
def _paused(filesystem: Any) -> Iterator[None]:
    filesystem.pause()
    try:
        yield
    finally:
        filesystem.resume()
