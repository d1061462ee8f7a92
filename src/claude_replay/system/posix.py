"""Linux and macOS: a Unix socket in a private folder, and scripts with a shebang."""

import sys

assert sys.platform != "win32"

import _socket
import os
import posix
import pwd
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from claude_lib._runtime import endings
from claude_replay.server import Server, Socket, unpatched

if TYPE_CHECKING:
    import psutil

LAUNCHER_NAME = "claude"
SHELL = ["/bin/sh", "-c"]  # what `shell=True` starts
CAN_SET_A_VARIABLE_INLINE = True  # as in `NAME=value command`
MANAGED_SETTINGS_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
HOME_VARIABLES: tuple[str, ...] = ("HOME",)
_FIT_FOR_A_SOCKET_AND_A_SHEBANG = re.compile(r"[!-~]{1,50}")
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_select = unpatched("select")


class Line(Socket):
    """The broker's end of a connection with a shim."""

    def is_hung_up(self) -> bool:
        watch = _select.poll()
        with suppress(ValueError):  # it is closed
            watch.register(self, 0)
            return bool(watch.poll(0))
        return True


class _LineServer(Server):
    FAMILY, CONNECTION = _socket.AF_UNIX, Line


class Office:
    """A new `folder`, and an `address` that only this user can open. `serve` gets each line in a thread of its own."""

    def __init__(self, serve: Callable[[Line], object], inside: str | None) -> None:
        temp = os.path.realpath(tempfile.gettempdir())
        place = temp if _FIT_FOR_A_SOCKET_AND_A_SHEBANG.fullmatch(temp) else os.path.realpath("/tmp")
        self.folder = tempfile.mkdtemp(prefix="claude-", dir=inside or place)
        self.python, self.address = f"{self.folder}/python", f"{self.folder}/socket"
        os.symlink(os.path.realpath(sys.executable), self.python)
        self.close = _LineServer(serve, self.address).close


class Bell:
    """Something to wait on, which any thread can make ready. Unlike a pipe, a socket is real under pyfakefs."""

    def __init__(self) -> None:
        self._ends = _socket.socketpair()
        for end in self._ends:
            end.setblocking(False)

    def __del__(self) -> None:
        for end in self._ends:
            end.close()

    def ring(self) -> None:
        with suppress(BlockingIOError):
            self._ends[1].send(b".")

    def reset(self) -> int:
        """Returns the descriptor that is ready after the next ring."""
        with suppress(BlockingIOError):
            self._ends[0].recv(2**16)
        return self._ends[0].fileno()


def essential_variables() -> dict[str, str]:
    """Those that no program starts without."""
    return {}


def accounts_home() -> str | None:
    """The home folder that the system has for this user, whatever the environment says."""
    with suppress(KeyError):  # a container's user may have no entry
        return pwd.getpwuid(os.getuid()).pw_dir
    return None


def file_clock() -> float:
    """The clock that stamps files. Unlike `os`, `posix` is not patched by gevent."""
    ends = posix.pipe()
    try:
        return posix.fstat(ends[0]).st_ctime
    finally:
        for end in ends:
            posix.close(end)


def change_time(status: os.stat_result) -> float:
    return status.st_ctime


def quote(words: list[str]) -> str:
    """A command for the user to paste into their shell."""
    return shlex.join(words)


def identify(pid: int) -> "psutil.Process | None":
    """A CLI, to be given to `kill_leftovers`."""
    from claude_lib._runtime import descendants  # psutil would slow the start of every test run

    return descendants.identify(pid)


def kill_leftovers(clis: Mapping[str, "psutil.Process | None"], seconds: float) -> None:
    """End what CLIs had started when they were killed. Each is listed under its marker."""
    from claude_lib._runtime import descendants

    endings.kill(descendants.Descendants(clis, clis.values()), seconds)


def write_program(path: str, python: str, source: str) -> None:
    """An executable that runs `source`. Without site-packages and the user's settings, it starts in half the time."""
    with open(path, "w", encoding="utf-8") as file:
        file.write(f"#!{python} -IS\n{source}")
    os.chmod(path, 0o755)


def make_unexecutable(path: str) -> None:
    os.chmod(path, 0o644)


def link_program(link: str, program: str) -> None:
    os.symlink(program, link)


def exit_code_of_unreported(returncode: int) -> int:
    """The exit code of a call whose process has ended with `returncode`, and said nothing of it."""
    return returncode


def command_for(argv: list[str], env: dict[str, str]) -> list[str]:
    """What to give Popen, to start `argv` with its words as they are. Raises OSError."""
    return argv


def pass_on(number: int, child: "subprocess.Popen[bytes]") -> None:
    """Give `child` a signal that we got, unless it has had it too."""
    if number not in _FROM_THE_KEYBOARD or not _in_foreground():
        child.send_signal(number)


def _in_foreground() -> bool:
    """Then the terminal has sent Ctrl-C to the command as well."""
    for descriptor in (0, 1, 2):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
