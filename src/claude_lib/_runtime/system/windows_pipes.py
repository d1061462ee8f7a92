"""Pipes that never block. Only a named pipe can be read and written in the background, so each gets a random name."""

import sys

assert sys.platform == "win32"

import _winapi
import os
from contextlib import suppress
from typing import Any

from claude_lib._runtime.system import win32

BUFFER_BYTES = 2**16
_INBOUND, _OUTBOUND = 1, 2
_NOT_FROM_AFAR = 8  # PIPE_REJECT_REMOTE_CLIENTS
_READ_ATTRIBUTES, _WRITE_ATTRIBUTES = 0x80, 0x100  # Node.js and Python ask a pipe for its state, and set its mode
_ALWAYS_READY = win32.create_event(None, True, True, None)


def new_name() -> str:
    return rf"\\.\pipe\claude-lib-{os.urandom(16).hex()}"


def create(name: str, access: int, instances: int, buffer: int) -> int:
    """A server's end, which only this user on this machine can open."""
    mode, security = access | _winapi.FILE_FLAG_OVERLAPPED, win32.for_this_user_only()
    return _winapi.CreateNamedPipe(name, mode, _NOT_FROM_AFAR, instances, buffer, buffer, 0, security)


class Pipe:
    """Our end of a pipe to a process, with the methods of `posix.Pipe`. `far_end` is a handle for the process.

    One read or write at a time is under way. A pipe that we write to has no buffer, so a write ends only once it has
    been read: Windows does not tell what a process has left in a buffer.
    """

    def __init__(self, *, is_ours_to_write: bool) -> None:
        self.closed = False
        self._pending: Any = None
        name, first = new_name(), _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE
        if is_ours_to_write:
            self._handle, access = create(name, _OUTBOUND | first, 1, 0), _winapi.GENERIC_READ | _WRITE_ATTRIBUTES
        else:
            self._handle = create(name, _INBOUND | first, 1, BUFFER_BYTES)
            access = _winapi.GENERIC_WRITE | _READ_ATTRIBUTES
        self.far_end = _winapi.CreateFile(name, access, 0, 0, _winapi.OPEN_EXISTING, 0, 0)

    def descriptor(self) -> int:
        return int(self._pending.event) if self._pending else _ALWAYS_READY

    def read(self) -> bytes:
        try:
            self._pending = self._pending or _winapi.ReadFile(self._handle, BUFFER_BYTES, overlapped=True)[0]
            operation = self._pending
            if self._finish():
                return bytes(operation.getbuffer())
        except BrokenPipeError:
            return b""
        raise BlockingIOError  # the process wrote nothing, which is not the end

    def write(self, data: memoryview) -> int:
        if self.closed:
            raise BrokenPipeError
        try:
            piece = bytes(data[:BUFFER_BYTES])  # Python can crash if it collects a view that is being written
            self._pending = self._pending or _winapi.WriteFile(self._handle, piece, overlapped=True)[0]
            return self._finish()
        except BlockingIOError:
            raise
        except OSError as error:  # Windows has several words for a reader that has gone
            raise BrokenPipeError from error

    def has_unread_bytes(self) -> bool:
        return self._pending is not None

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            if operation := self._pending:
                with suppress(OSError):
                    operation.cancel()
                    operation.GetOverlappedResult(True)
            _winapi.CloseHandle(self._handle)

    def _finish(self) -> int:
        """How many bytes the operation under way has moved. Raises BlockingIOError until it has ended."""
        if _winapi.WaitForSingleObject(self._pending.event, 0) == _winapi.WAIT_TIMEOUT:
            raise BlockingIOError
        operation, self._pending = self._pending, None
        return int(operation.GetOverlappedResult(True)[0])
