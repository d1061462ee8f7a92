"""Jobs, in which Windows keeps a process together with all that it starts."""

import sys

assert sys.platform == "win32"

import _winapi
import ctypes
import os
import subprocess
from collections.abc import Mapping, Sequence

from claude_lib._runtime.system import win32
from claude_lib._runtime.system.windows_creation import ProcessSetup, create_process
from claude_lib._runtime.system.windows_programs import command_for

KILLED = -9  # the exit code of what we end. It is the one that Python gives for SIGKILL elsewhere.
_KILL_ON_JOB_CLOSE = 0x2000
_OWN_STREAMS = (_winapi.STD_INPUT_HANDLE, _winapi.STD_OUTPUT_HANDLE, _winapi.STD_ERROR_HANDLE)


class Job:
    """No process can leave it. Windows ends them all when it is closed, and so when this program dies."""

    def __init__(self) -> None:
        self._handle = win32.create_job(None, None)
        self._set_flags(_KILL_ON_JOB_CLOSE)

    def start(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        streams: Mapping[int, int],
        cwd: str | None = None,
        flags: int = 0,
    ) -> "subprocess.Popen[bytes]":
        """`streams` gives a handle for each standard stream, by number, that the process does not share with us."""
        command = command_for(argv, env)
        handles = [streams.get(number) or _winapi.GetStdHandle(own) for number, own in enumerate(_OWN_STREAMS)]
        try:
            return _PopenInJob(command, env, cwd, ProcessSetup(self._handle, handles, flags))
        except OSError as error:  # it gets the name of the file at fault, as on other systems
            error.filename = cwd if cwd and not os.path.isdir(cwd) else argv[0]
            raise

    def is_empty(self) -> bool:
        accounts = win32.JobAccounts()
        if self._handle:
            win32.query_job(self._handle, accounts.KIND, ctypes.byref(accounts), ctypes.sizeof(accounts), None)
        return not accounts.active

    def kill(self) -> bool:
        """Returns whether there were any."""
        if self.is_empty():
            return False
        win32.terminate_job(self._handle, KILLED)
        return True

    terminate = kill  # nothing asks a process without a window to end

    def let_go(self) -> None:
        """Leave what still runs to itself."""
        self._set_flags(0)
        self.close()

    def close(self) -> None:
        handle, self._handle = self._handle, None
        if handle:
            _winapi.CloseHandle(handle)

    def _set_flags(self, flags: int) -> None:
        limits = win32.JobLimits(flags=flags)
        win32.set_job(self._handle, limits.KIND, ctypes.byref(limits), ctypes.sizeof(limits))


class _PopenInJob(subprocess.Popen[bytes]):
    """A process that is in its job from the start. One that was added later would outlive a program that died between.

    Popen cannot name a job, so its one step that creates the process is replaced. The rest stays a Popen, because that
    is where the pytest plugin redirects the CLI.
    """

    def __init__(self, command: list[str], env: Mapping[str, str], cwd: str | None, setup: ProcessSetup) -> None:
        self._setup = setup
        super().__init__(command, env=env, cwd=cwd)

    def _execute_child(
        self,
        command: list[str],
        executable: object,
        preexec_fn: object,
        close_fds: object,
        pass_fds: object,
        cwd: str | None,
        env: Mapping[str, str],
        *others: object,
    ) -> None:
        handle, self.pid = create_process(command, env, cwd, self._setup)
        self._handle, self._child_created = subprocess.Handle(handle), True  # type: ignore[attr-defined]
