"""Windows: a named pipe, and true .exe files. Each name does what its namesake in `posix` says."""

import sys

assert sys.platform == "win32"

import _winapi
import errno
import io
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

from claude_lib._runtime.system import win32, windows_jobs, windows_pipes, windows_processes, windows_programs
from claude_replay.server import start_thread
from claude_replay.windows_line import NamedPipe

LAUNCHER_NAME = "claude.exe"  # Node.js, and Python without a shell, find no other kind
SHELL = [os.environ.get("COMSPEC", "cmd.exe"), "/c"]
CAN_SET_A_VARIABLE_INLINE = False
MANAGED_SETTINGS_FOLDERS = (r"C:\Program Files\ClaudeCode", r"C:\ProgramData\ClaudeCode")
HOME_VARIABLES: tuple[str, ...] = ("HOME", "USERPROFILE")  # for Git Bash, and for the CLI
_ESSENTIAL = ("SYSTEMROOT", "COMSPEC", "PATHEXT")
_SPECIAL_TO_CMD = re.compile(r'[&|<>^%!"\r\n]')
_STARTERS = {"win32": "t32.exe", "win-amd64": "t64.exe", "win-arm64": "t64-arm.exe"}


class Line(NamedPipe):
    def hang_up(self) -> None:
        with self._lock, suppress(OSError):
            win32.disconnect_pipe(self._handle)

    def is_hung_up(self) -> bool:
        with self._lock, suppress(OSError):
            _winapi.PeekNamedPipe(self._handle)
            return False
        return True


class Office:
    def __init__(self, serve: Callable[[Line], object], inside: str | None) -> None:
        self.folder = tempfile.mkdtemp(prefix="claude-", dir=inside or os.path.realpath(tempfile.gettempdir()))
        self.python, self.address = windows_processes.interpreter(), windows_pipes.new_name()
        self._serve, self._is_closed = serve, False
        start_thread(self._accept, self._listen(_winapi.FILE_FLAG_FIRST_PIPE_INSTANCE))

    def close(self) -> None:
        """A connection wakes `_accept`."""
        if not self._is_closed:
            self._is_closed = True
            with suppress(FileNotFoundError):
                NamedPipe.connect(self.address).close()

    def _listen(self, flags: int = 0) -> int:
        access, instances = _winapi.PIPE_ACCESS_DUPLEX | flags, _winapi.PIPE_UNLIMITED_INSTANCES
        return windows_pipes.create(self.address, access, instances, windows_pipes.BUFFER_BYTES)

    def _accept(self, waiting: int) -> None:
        while not self._is_closed:
            with suppress(OSError):  # it came and went
                _winapi.ConnectNamedPipe(waiting, overlapped=True).GetOverlappedResult(True)
            line, waiting = Line(waiting), self._listen()
            start_thread(self._attend, line)
        _winapi.CloseHandle(waiting)

    def _attend(self, line: Line) -> None:
        try:
            with suppress(ConnectionError):  # a shim that is killed is an ordinary case here
                self._serve(line)
        finally:
            line.close()  # hanging up would drop the last orders, if they are still unread


class Bell:
    def __init__(self) -> None:
        self._event: int = win32.create_event(None, True, False, None)

    def __del__(self) -> None:
        _winapi.CloseHandle(self._event)

    def ring(self) -> None:
        win32.set_event(self._event)

    def reset(self) -> int:
        win32.reset_event(self._event)
        return self._event


def essential_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _ESSENTIAL if name in os.environ}


def accounts_home() -> str | None:
    return win32.profile_folder()


def file_clock() -> float:
    return win32.seconds_since_1970()


def change_time(status: os.stat_result) -> float:
    """`st_ctime` is when it was made, and a copy has the `st_mtime` of its original."""
    return max(status.st_mtime, status.st_ctime)


def quote(words: list[str]) -> str:
    return subprocess.list2cmdline(words)


def identify(pid: int) -> Any:
    """A job ends what a killed CLI had started."""


def kill_leftovers(clis: Mapping[str, object], seconds: float) -> None:
    """There are none."""


def write_program(path: str, python: str, source: str) -> None:
    """As pip makes a command: distlib's starter, a shebang, and a zip file. Killing it ends its Python too."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as contents:
        contents.writestr(zipfile.ZipInfo("__main__.py"), source)
    with open(path, "wb") as file:
        file.write(_starter() + f'#!"{python}" -IS\n'.encode() + archive.getvalue())


@cache
def _starter() -> bytes:
    return files("distlib").joinpath(_STARTERS[sysconfig.get_platform()]).read_bytes()


def make_unexecutable(path: str) -> None:
    """Starting a folder fails as a lack of rights does."""
    os.remove(path)
    os.mkdir(path)


def link_program(link: str, program: str) -> None:
    """Most users may make no symbolic link."""
    if os.path.isfile(program):
        try:
            os.link(program, link)
        except OSError:
            shutil.copyfile(program, link)


def exit_code_of_unreported(returncode: int) -> int:
    """It was ended by force, with any code that its caller chose."""
    return windows_jobs.KILLED


def command_for(argv: list[str], env: dict[str, str]) -> list[str]:
    """A user's own command may be any batch file, such as `npm`, which only cmd.exe can run."""
    path = windows_programs.find_program(argv[0], env)
    if not (path and windows_programs.needs_cmd(path)):
        return windows_programs.command_for(argv, env)
    for word in (path, *argv[1:]):
        if special := _SPECIAL_TO_CMD.search(word):
            cause = f"it is a batch file, and cmd.exe would act on the {special[0]!r} in {word!r}"
            raise OSError(errno.EINVAL, f"{cause}. Put that text in a script or a file")
    return [SHELL[0], "/d", "/c", "call", path, *argv[1:]]  # a line that began with a quote would lose it


def pass_on(number: int, child: "subprocess.Popen[bytes]") -> None:
    """The console has told all of its processes."""
