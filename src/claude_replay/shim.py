"""Stands where `claude` was while recording: runs the real CLI, and tells the recorder all that passes.

It starts once per call, so it imports little. Nothing raw touches the disk, because it may hold secrets.
"""

from __future__ import annotations

import marshal
import os
import select
import signal
import socket
import sys
import threading

from fake_claude.actions import FAILURE_CODE
from fake_claude.exits import die

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

FORWARDED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


class Channel:
    """Messages over a socket. Each is answered, so the recorder has seen an output before the client does."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._reader = connection.makefile("rb")
        self._lock = threading.Lock()

    def send(self, message: Any) -> None:
        data = marshal.dumps(message)
        self._socket.sendall(len(data).to_bytes(4) + data)

    def receive(self) -> Any:
        """The next message, or None if the other side is gone."""
        try:
            return marshal.loads(self._reader.read(int.from_bytes(self._reader.read(4))))
        except (EOFError, OSError):
            return None

    def ask(self, *message: object) -> Any:
        with self._lock:
            try:
                self.send(message)
            except OSError:  # without its recorder the shim is still a faithful pipe
                return None
            return self.receive()

    def close(self) -> None:
        self._reader.close()
        self._socket.close()


def main(socket_path: str) -> NoReturn:
    signal.pthread_sigmask(signal.SIG_BLOCK, FORWARDED)
    connection = socket.socket(socket.AF_UNIX)
    connection.connect_ex(socket_path)
    channel = Channel(connection)
    client = [os.fstat(descriptor).st_ino for descriptor in (1, 2)], os.getppid()
    plan = channel.ask("start", sys.argv[1:], os.getcwd(), dict(os.environ), os.isatty(0), os.isatty(1), client)
    if not isinstance(plan, dict):
        _fail(plan or "the recording has ended, so this call cannot be recorded")
    try:
        code = _relay(channel, plan)
    except OSError as error:
        channel.ask("fail", problem := f"cannot start the real CLI {plan['argv'][0]}: {error.strerror}")
        _fail(problem)
    channel.ask("exit", code)
    die(code)


def _fail(problem: str) -> NoReturn:
    os.write(2, os.fsencode(f"claude-record: {problem}\n"))
    os._exit(FAILURE_CODE)


def _relay(channel: Channel, plan: dict[str, Any]) -> int:
    argv, env = plan["argv"], plan["env"]
    if plan["interactive"]:
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        os.execve(argv[0], argv, env)
    pipes = {descriptor: os.pipe() for descriptor in ((0, 1, 2) if plan["pipe_stdin"] else (1, 2))}
    ends = {descriptor: pair[descriptor > 0] for descriptor, pair in pipes.items()}
    actions = [(os.POSIX_SPAWN_DUP2, end, descriptor) for descriptor, end in ends.items()]
    # A session of its own, so that a signal to our group reaches the CLI once, by way of us.
    pid = os.posix_spawn(
        argv[0], argv, env, file_actions=actions, setsid=True, setsigmask=[], setsigdef=[signal.SIGPIPE]
    )
    for end in ends.values():
        os.close(end)
    channel.ask("spawned", pid)
    exited, announce_exit = os.pipe()
    _start(_forward_signals, channel, pid)
    if 0 in pipes:
        _start(_pump, channel, "in", 0, pipes[0][1], exited)
    pumps = [
        _start(_pump, channel, kind, pipes[number][0], number, exited) for number, kind in ((1, "out"), (2, "err"))
    ]
    status = os.waitpid(pid, 0)[1]
    os.close(announce_exit)
    for pump in pumps:
        pump.join()
    return os.waitstatus_to_exitcode(status)


def _start(function: Any, *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _forward_signals(channel: Channel, pid: int) -> None:
    while True:
        number = int(signal.sigwait(FORWARDED))
        channel.ask("signal", number)
        try:
            os.kill(pid, number)
        except ProcessLookupError:  # it has exited, and we were still passing on its output
            os._exit(128 + number)


def _pump(channel: Channel, kind: str, source: int, target: int, exited: int) -> None:
    """Copy until the source ends, or runs dry after the CLI's exit: an orphan may hold it open."""
    try:
        while source in select.select([source, exited], [], [])[0]:
            data = os.read(source, 2**16)
            channel.ask(kind, data)
            if not data:
                break
            while data:
                select.select([], [target], [])  # the client's pipes may be non-blocking
                data = data[os.write(target, data) :]
    except OSError:
        os.close(source)  # pass the broken pipe on
    if kind == "in":
        os.close(target)
