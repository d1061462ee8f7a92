"""Starts and ends processes on Windows."""

import sys

assert sys.platform == "win32"

import _winapi
import ctypes
import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from claude_lib._runtime.system.windows_jobs import KILLED, Job
from claude_lib._runtime.system.windows_pipes import Pipe

_PROCESS_TERMINATE = 1
# The first process leaves at once, so that the second is no child of ours, which `taskkill /T` would end with us.
_DETACH = """\
import subprocess, sys
subprocess.Popen(sys.argv[1:], stdin=0, creationflags=subprocess.DETACHED_PROCESS)
"""


class Piped:
    """As `posix.Piped`, and in `job`. Its hidden console keeps Ctrl-C from it, and a window from opening."""

    def __init__(self, argv: Sequence[str], env: Mapping[str, str], cwd: str) -> None:
        with ExitStack() as far_ends, ExitStack() as on_failure:
            self.job = Job()
            on_failure.callback(self.job.close)
            pipes, streams = [], {}
            for number in range(3):
                pipes.append(pipe := Pipe(is_ours_to_write=number == 0))
                on_failure.callback(pipe.close)
                streams[number] = pipe.far_end
                far_ends.callback(_winapi.CloseHandle, pipe.far_end)
            self._popen = self.job.start(argv, env, streams, cwd, subprocess.CREATE_NO_WINDOW)
            on_failure.pop_all()
        self.pid, self.pipes = self._popen.pid, tuple(pipes)

    def exit_code(self) -> int | None:
        code = self._popen.poll()
        return code and signed(code)

    def disown(self) -> None:
        self._popen.returncode = 0


def signed(exit_code: int) -> int:
    """So a crash, or an end by force, is negative as on other systems."""
    return ctypes.c_int32(exit_code).value


def kill(pid: int) -> None:
    with suppress(OSError):
        process = _winapi.OpenProcess(_PROCESS_TERMINATE, False, pid)
        try:
            _winapi.TerminateProcess(process, ctypes.c_uint32(KILLED).value)
        finally:
            _winapi.CloseHandle(process)


class DetachedPython:
    """As `posix.DetachedPython`. It goes through `_winapi`, since tests patch `os` and `subprocess`."""

    def __init__(self, code: str, env: Mapping[str, str]) -> None:
        their_end, self._pipe = _winapi.CreatePipe(None, 0)
        python = [interpreter(), "-I", "-S", "-B", "-c"]
        try:
            _run([*python, _DETACH, *python, code], env, their_end)
        except BaseException:
            self.close()
            raise

    def write(self, data: bytes) -> None:
        _winapi.WriteFile(self._pipe, data)

    def close(self) -> None:
        _winapi.CloseHandle(self._pipe)


def _run(argv: list[str], env: Mapping[str, str], stdin: int) -> None:
    """Closes `stdin`."""
    us, move = _winapi.GetCurrentProcess(), _winapi.DUPLICATE_SAME_ACCESS | _winapi.DUPLICATE_CLOSE_SOURCE
    inherited = _winapi.DuplicateHandle(us, stdin, us, 0, True, move)
    streams = subprocess.STARTUPINFO(
        dwFlags=subprocess.STARTF_USESTDHANDLES, hStdInput=inherited, lpAttributeList={"handle_list": [inherited]}
    )

    def start(flags: int) -> tuple[int, int, int, int]:
        line, folder = subprocess.list2cmdline(argv), os.path.dirname(argv[0])  # it must hold no folder of the user's
        flags |= subprocess.DETACHED_PROCESS
        return _winapi.CreateProcess(argv[0], line, None, None, True, flags, dict(env), folder, streams)

    try:
        process, thread, _, _ = start(subprocess.CREATE_BREAKAWAY_FROM_JOB)
    except PermissionError:  # this program is in a job that lets nothing out
        process, thread, _, _ = start(0)
    finally:
        _winapi.CloseHandle(inherited)
    _winapi.CloseHandle(thread)
    _winapi.WaitForSingleObject(process, _winapi.INFINITE)
    status = _winapi.GetExitCodeProcess(process)
    _winapi.CloseHandle(process)
    if status:
        raise OSError(f"{argv[0]} ended with status {status}")


def interpreter() -> str:
    """A virtual environment's python.exe only starts this one, and PyInstaller's is the application."""
    base = getattr(sys, "_base_executable", None) or ""
    if os.path.basename(base).lower().startswith(("python", "pypy")):
        return os.path.join(os.path.dirname(base), os.path.basename(base).replace("pythonw", "python"))
    return os.path.join(sys.base_exec_prefix, "python.exe")
