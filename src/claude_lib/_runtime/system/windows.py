"""Windows. Each name does what its namesake in `posix` says."""

import sys

assert sys.platform == "win32"

import _winapi
import math
import msvcrt
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ctypes import byref
from ctypes.wintypes import HANDLE
from types import ModuleType
from typing import TYPE_CHECKING

from claude_lib._runtime.system import win32
from claude_lib._runtime.system.windows_pipes import BUFFER_BYTES
from claude_lib._runtime.system.windows_pipes import Pipe as Pipe
from claude_lib._runtime.system.windows_processes import DetachedPython as DetachedPython
from claude_lib._runtime.system.windows_processes import Piped as Piped
from claude_lib._runtime.system.windows_processes import kill as kill

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

HOME = "USERPROFILE"
SHORTEST_SLEEP_SECONDS = 0.001  # gevent warns of less
_MOST_HANDLES = 62  # in one wait. Python adds its own, for Ctrl-C.
_POLL_SECONDS, _LONGEST_WAIT_SECONDS = 0.005, 3600
_ONLY_ONCE = 8
_UNTIL_CALLBACKS_END = HANDLE(-1)
_FAIL_AT_ONCE, _EXCLUSIVE = 1, 2
_LOCK_VIOLATION = 33
_APPEND_DATA = 4
_PAST_ANY_END = 2**30  # times 4 GiB. A lock keeps others from reading what it covers.


def monotonic() -> float:
    return win32.seconds_since_boot()


def variable_name(name: str) -> str:
    return name.upper()


def wait_until_ready(readers: Sequence[int], writers: Sequence[int], seconds: float) -> None:
    handles = [*readers, *writers]
    if (gevent := sys.modules.get("gevent.monkey")) and gevent.is_module_patched("time"):  # it can't wait for a handle
        time.sleep(_POLL_SECONDS if seconds else 0)
        return
    seconds = min(seconds, _POLL_SECONDS if len(handles) > _MOST_HANDLES else _LONGEST_WAIT_SECONDS)
    with suppress(OSError):  # a handle was closed meanwhile, or a signal's handler has run
        _winapi.WaitForMultipleObjects(handles[:_MOST_HANDLES], False, math.ceil(seconds * 1000))


@contextmanager
def watching(
    readers: Sequence[int], writers: Sequence[int], loop: "AbstractEventLoop", wake: Callable[[], None]
) -> Iterator[None]:
    """No loop has a public way to wait for a handle, so the system's thread pool does."""

    def call_in_loop(*_: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(wake)

    callback = win32.WaitCallback(call_in_loop)
    with ExitStack() as undo:
        for descriptor in (*readers, *writers):
            handle, wait = copy_descriptor(descriptor), HANDLE()  # it must stay open for as long as it is waited for
            undo.callback(close_descriptor, handle)
            win32.register_wait(byref(wait), handle, callback, None, _winapi.INFINITE, _ONLY_ONCE)
            undo.callback(win32.unregister_wait, wait, _UNTIL_CALLBACKS_END)
        yield


def copy_descriptor(descriptor: int) -> int:
    us = _winapi.GetCurrentProcess()
    return _winapi.DuplicateHandle(us, descriptor, us, 0, False, _winapi.DUPLICATE_SAME_ACCESS)


def close_descriptor(descriptor: int) -> None:
    _winapi.CloseHandle(descriptor)


def send_signal(pid: int, number: int) -> None:
    """There is only the one that ends a process by force."""
    kill(pid)


def after_fork(function: Callable[[], object]) -> None:
    """Nothing forks here."""


def try_to_lock(file: int, shared: bool = False) -> bool:
    if _is_disk_faked():
        return True
    flags = _FAIL_AT_ONCE if shared else _FAIL_AT_ONCE | _EXCLUSIVE
    try:
        win32.lock_file(msvcrt.get_osfhandle(file), flags, 0, 1, 0, win32.Position(high=_PAST_ANY_END))
    except OSError as error:
        if error.winerror != _LOCK_VIOLATION:
            raise
        return False
    return True


def unlock(file: int) -> None:
    if not _is_disk_faked():
        win32.unlock_file(msvcrt.get_osfhandle(file), 0, 1, 0, win32.Position(high=_PAST_ANY_END))


def _is_disk_faked() -> bool:
    """The descriptors of pyfakefs mean nothing to the system, or another file."""
    return not isinstance(os, ModuleType)


@contextmanager
def appending(path: str) -> Iterator[int]:
    """The lock keeps our own lines whole even where the file system appends in two steps."""
    with open(path, "ab+", buffering=0) as file, _append_only(file.fileno()) as descriptor:
        while not try_to_lock(file.fileno()):
            time.sleep(_POLL_SECONDS)
        try:
            yield descriptor
        finally:
            unlock(file.fileno())


@contextmanager
def _append_only(file: int) -> Iterator[int]:
    """A copy with no right to overwrite. Python's own append seeks and then writes, over a line that came between."""
    if _is_disk_faked():
        yield file
        return
    us, rights = _winapi.GetCurrentProcess(), _winapi.FILE_GENERIC_READ | _APPEND_DATA
    copy = msvcrt.open_osfhandle(
        _winapi.DuplicateHandle(us, msvcrt.get_osfhandle(file), us, rights, False), os.O_NOINHERIT
    )
    try:
        yield copy
    finally:
        os.close(copy)


def read_stdin(seconds: float) -> bytes | None:
    """With no fork to keep it open, the pipe's end always comes."""
    return os.read(0, BUFFER_BYTES)
