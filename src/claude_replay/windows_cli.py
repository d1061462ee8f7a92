"""The real CLI as a shim's child, on Windows. It does what `posix_cli` says."""

import sys

assert sys.platform == "win32"

import msvcrt
import os
import subprocess
from collections.abc import Callable
from contextlib import suppress

from claude_lib._runtime.system.windows_jobs import Job
from claude_lib._runtime.system.windows_processes import signed
from fake_claude.console import Console, Signal, exit_as

_SIGNAL_CHECK_SECONDS = 0.05


class Cli:
    """It is in a job, and so ends with a shim that is killed. Ctrl-C reaches it from the console that we share."""

    def __init__(self, argv: list[str], env: dict[str, str], streams: dict[int, int], console: Console) -> None:
        console.pause(0)
        self._console, self._job = console, Job()
        handles = {number: msvcrt.get_osfhandle(end) for number, end in streams.items()}
        self._popen = self._job.start(argv, env, handles)
        self.pid = self._popen.pid
        for end in streams.values():
            os.close(end)

    def wait(self, on_signal: Callable[[int], None]) -> int:
        while self._popen.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                self._popen.wait(_SIGNAL_CHECK_SECONDS)
            try:
                self._console.pause(0)
            except Signal as signal:
                on_signal(signal.number)
        self._job.let_go()
        return signed(self._popen.returncode)


def become(argv: list[str], env: dict[str, str]) -> None:
    """`os.execve` would start it and exit, so that the caller took it for ended."""
    exit_as(Job().start(argv, env, streams={}).wait())
