"""Creates a process inside a job. `_winapi.CreateProcess` has no way to name one."""

import sys

assert sys.platform == "win32"

import _winapi
import errno
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ctypes import addressof, byref, c_size_t, create_string_buffer, sizeof
from ctypes.wintypes import HANDLE
from typing import NamedTuple

from claude_lib._runtime.system import win32

_LONGEST_COMMAND = 32_766
_HANDLE_LIST, _JOB_LIST = 0x20002, 0x2000D  # PROC_THREAD_ATTRIBUTE_...
_UNICODE_ENVIRONMENT, _HAS_ATTRIBUTES = 0x400, 0x80000


class ProcessSetup(NamedTuple):
    job: int
    streams: Sequence[int | None]  # stdin, stdout and stderr. A program without a console may have none to share.
    flags: int


def create_process(
    command: Sequence[str], env: Mapping[str, str], cwd: str | None, setup: ProcessSetup
) -> tuple[int, int]:
    """Returns its handle and its id. It inherits its streams, and no other handle. Raises OSError or ValueError."""
    line = subprocess.list2cmdline(command)
    sys.audit("subprocess.Popen", command[0], line, cwd, env)
    if len(_wide(line)) // 2 > _LONGEST_COMMAND:
        raise OSError(errno.E2BIG, f"Windows allows a command line of only {_LONGEST_COMMAND:,} characters")
    with ExitStack() as resources:
        streams = [stream and resources.enter_context(_inheritable(stream)) for stream in setup.streams]
        inherited = [stream for stream in streams if stream]
        attributes = resources.enter_context(_attributes({_JOB_LIST: [setup.job], _HANDLE_LIST: inherited}))
        startup = win32.Startup(
            size=sizeof(win32.Startup), flags=_winapi.STARTF_USESTDHANDLES, streams=(*streams,), attributes=attributes
        )
        created = win32.CreatedProcess()
        win32.create_process(
            _c_string(command[0]),
            create_string_buffer(_c_string(line)),  # Windows writes to it
            None,
            None,
            bool(inherited),
            setup.flags | _UNICODE_ENVIRONMENT | _HAS_ATTRIBUTES,
            _environment_block(env),
            _c_string(cwd) if cwd else None,
            byref(startup),
            byref(created),
        )
    _winapi.CloseHandle(created.thread)
    return created.process, created.pid


@contextmanager
def _inheritable(handle: int) -> Iterator[int]:
    us = _winapi.GetCurrentProcess()
    copy = _winapi.DuplicateHandle(us, handle, us, 0, True, _winapi.DUPLICATE_SAME_ACCESS)
    try:
        yield copy
    finally:
        _winapi.CloseHandle(copy)


@contextmanager
def _attributes(handles: Mapping[int, Sequence[int]]) -> Iterator[int]:
    """The address of an attribute list, with the handles of each kind. Windows refuses a kind that has none."""
    arrays = {kind: (HANDLE * len(each))(*each) for kind, each in handles.items() if each}
    size = c_size_t()
    with suppress(OSError):  # it tells the size by failing
        win32.start_attributes(None, len(arrays), 0, byref(size))
    memory = create_string_buffer(size.value)
    win32.start_attributes(memory, len(arrays), 0, byref(size))
    try:
        for kind, array in arrays.items():
            win32.set_attribute(memory, 0, kind, array, sizeof(array), None, None)
        yield addressof(memory)
    finally:
        win32.delete_attributes(memory)


def _environment_block(env: Mapping[str, str]) -> bytes:
    """Sorted, as Windows requires. Only its own names for each drive's working folder have a `=`, and begin with it."""
    if any(not name or "=" in name[1:] for name in env):
        raise ValueError("illegal environment variable name")
    variables = [_c_string(f"{name}={env[name]}") for name in sorted(env, key=str.upper)]
    return b"".join(variables) + _wide("\0\0")


def _c_string(text: str) -> bytes:
    if "\0" in text:
        raise ValueError("embedded null character")
    return _wide(text + "\0")


def _wide(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")
