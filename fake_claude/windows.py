"""Windows' side of a fake's process. Each name does what its namesake in `posix` says."""

import sys

assert sys.platform == "win32"

import _signal  # type: ignore[import-not-found]
import _winapi
import errno
import marshal
import msvcrt
import os
import time
from _collections_abc import Callable

HOME = "USERPROFILE"
TEMP_VARIABLES = ("TMPDIR", "TEMP", "TMP")
CAUGHT_SIGNALS: tuple[int, ...] = (_signal.SIGINT, _signal.SIGBREAK)
_SHORTEST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.0005, 0.02
_SYNCHRONIZE, _QUERY_LIMITED_INFORMATION = 0x100000, 0x1000
_PIPE_LOCAL_INFORMATION, _PIPE_IS_CLOSING = 24, 4
_NO_SUCH_PROCESS = 87
_PAST_ANY_END = 2**31 - 2


def catch_signals(on_signal: Callable[[int], None], on_timer: Callable[[], None]) -> None:
    """Ctrl-Break is how a program is asked to end here, so it counts as SIGTERM."""
    _signal.signal(_signal.SIGINT, lambda *_: on_signal(_signal.SIGINT))
    _signal.signal(_signal.SIGBREAK, lambda *_: on_signal(_signal.SIGTERM))


def start_timer(seconds: float) -> None:
    """Nothing interrupts a write here."""


def readable(descriptors: list[int], seconds: float) -> list[int]:
    """A pipe that another program made can't be waited for, so this looks, less often as time goes by."""
    began = time.monotonic()
    while not (ready := list(filter(_is_readable, descriptors))) and (waited := time.monotonic() - began) < seconds:
        time.sleep(min(_SHORTEST_POLL_SECONDS + waited / 10, _LONGEST_POLL_SECONDS, seconds - waited))
    return ready


def _is_readable(descriptor: int) -> bool:
    try:
        return bool(_winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor))[0])
    except OSError:  # it has ended, or is a file
        return True


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    try:
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    except OSError as error:
        raise BrokenPipeError if error.errno == errno.EINVAL else error from None


def exit_as(code: int) -> None:
    """Nothing dies by a signal here, but an exit code may be negative."""
    os._exit((code + 2**31) % 2**32 - 2**31)


def leave_orphan(withheld: list[int], function: Callable[..., None], *arguments: object) -> None:
    import subprocess  # it would slow every other call

    statements = [
        "import marshal, sys",
        f"sys.path = {sys.path!a}",
        f"from {function.__module__} import {function.__name__} as function",
        f"function(*marshal.loads({marshal.dumps(arguments)!a}))",  # type: ignore[arg-type]
    ]
    argv = [getattr(sys, "_base_executable", sys.executable), "-ISc", "\n".join(statements)]
    subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=1, stderr=2, creationflags=subprocess.DETACHED_PROCESS)


def own_pid() -> int:
    """The .exe that was started runs Python as its child."""
    return os.getppid()


def caller_pid() -> int:
    """The command's .exe stands between us and our caller, and so does a virtual environment's python.exe."""
    pid = os.getppid()
    for _ in range(1 + (sys.prefix != sys.base_prefix)):
        pid = _parent_of(pid)
    return pid


def _parent_of(pid: int) -> int:
    """Or `pid` itself, if it can't be asked."""
    import ctypes

    try:
        process = _winapi.OpenProcess(_QUERY_LIMITED_INFORMATION, False, pid)
    except OSError:
        return pid
    facts = (ctypes.c_size_t * 6)()  # PROCESS_BASIC_INFORMATION, which ends with the parent
    ctypes.WinDLL("ntdll").NtQueryInformationProcess(ctypes.c_void_p(process), 0, facts, ctypes.sizeof(facts), None)
    _winapi.CloseHandle(process)
    return int(facts[-1]) or pid


def has_ended(pid: int) -> bool:
    try:
        process = _winapi.OpenProcess(_SYNCHRONIZE, False, pid)
    except OSError as error:
        return error.winerror == _NO_SUCH_PROCESS
    try:
        return _winapi.WaitForSingleObject(process, 0) == _winapi.WAIT_OBJECT_0
    finally:
        _winapi.CloseHandle(process)


def has_no_reader(descriptor: int) -> bool:
    """A write of no bytes would tell too, but a reader would take it for the end."""
    import ctypes

    pipe, outcome = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor)), (ctypes.c_size_t * 2)()
    facts = (ctypes.c_uint32 * 10)()  # FILE_PIPE_LOCAL_INFORMATION, whose ninth field is the state
    ctypes.WinDLL("ntdll").NtQueryInformationFile(pipe, outcome, facts, ctypes.sizeof(facts), _PIPE_LOCAL_INFORMATION)
    return bool(facts[8] == _PIPE_IS_CLOSING)


def append(path: str, data: bytes) -> int:
    """Appending is two steps here, a seek and a write. So it is done under a lock, of a byte past any end."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_BINARY)
    try:
        while not _set_lock(descriptor, msvcrt.LK_NBLCK):
            time.sleep(_SHORTEST_POLL_SECONDS)
        os.write(descriptor, data)
        return os.lseek(descriptor, 0, os.SEEK_CUR)
    finally:
        _set_lock(descriptor, msvcrt.LK_UNLCK)
        os.close(descriptor)


def _set_lock(descriptor: int, mode: int) -> bool:
    os.lseek(descriptor, _PAST_ANY_END, os.SEEK_SET)
    try:
        msvcrt.locking(descriptor, mode, 1)
    except PermissionError:
        return False
    return True
