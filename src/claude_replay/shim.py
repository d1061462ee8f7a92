"""The process that runs in place of `claude`. It tells the broker how it was started, and does as it is told.

It starts once for each call, so it imports only what Python has built in.
"""

import marshal
import os
import sys

from fake_claude.console import Console, Signal, system

if sys.platform == "win32":
    from claude_replay.windows_line import NamedPipe as Line

    _connect = Line.connect
else:
    from _socket import AF_UNIX
    from _socket import socket as Line

    def _connect(address: str) -> Line:
        line = Line(AF_UNIX)
        line.connect(address)
        return line


_FAILURE_CODE = 96
_LENGTH_BYTES = 4


class Channel:
    """Messages of plain values over a socket. The two sides take turns."""

    def __init__(self, socket: Line) -> None:
        self.socket = socket

    def send(self, message: object) -> None:
        """Raises ConnectionError if the other side is gone."""
        data = marshal.dumps(message)  # type: ignore[arg-type]
        self.socket.sendall(len(data).to_bytes(_LENGTH_BYTES) + data)

    def receive(self) -> object:
        """Raises ConnectionError if the other side is gone."""
        while not (size := int.from_bytes(self._read(_LENGTH_BYTES))):
            pass
        return marshal.loads(self._read(size))

    def nudge(self) -> None:
        """End the other side's wait, out of turn. This is a message of no bytes, which `receive` skips."""
        self.socket.sendall(bytes(_LENGTH_BYTES))

    def ask(self, message: object) -> object:
        self.send(message)
        return self.receive()

    def _read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not (more := self.socket.recv(size - len(data))):
                raise ConnectionResetError
            data += more
        return data


class _Shim(Console):
    def __init__(self, address: str) -> None:
        super().__init__()
        self._address = address

    def serve(self, route: int) -> None:
        terminals = os.isatty(0), os.isatty(1)
        outputs = [os.fstat(descriptor).st_ino for descriptor in (1, 2)]
        outcome: object = (
            route,
            (sys.argv[1:], os.getcwd(), _environment(), *terminals, os.getppid(), outputs, system.own_pid()),
        )
        self._connect()
        while True:
            try:
                for action in self._channel.ask(outcome):  # type: ignore[attr-defined]
                    outcome = self.perform(action)
            except Signal as signal:
                outcome = signal.number

    def orphan(self, seconds: float) -> None:
        system.leave_orphan(self.lifelines, linger, self._address, system.own_pid(), seconds)

    def linger(self, parent: int, seconds: float) -> None:
        self._connect()
        self._channel.send((parent, None))
        self.pause(seconds)

    def become(self, argv: list[str], env: dict[str, str]) -> None:
        from claude_replay.relay import become  # only a call of the real CLI needs it

        become(argv, env)

    def relay(self, argv: list[str], env: dict[str, str], takes_stdin: bool) -> object:
        from claude_replay.relay import Relay  # its threads would slow every other call

        try:
            Relay(self._channel.ask).run(argv, env, takes_stdin, self)
        except OSError as error:
            return "failed", error.strerror
        return None

    def _connect(self) -> None:
        line = _connect(self._address)
        self._channel, self.lifelines = Channel(line), [line.fileno()]


def _environment() -> dict[str, str]:
    """As the caller passed it, where the system still knows: in the C locale, Python adds LC_CTYPE as it starts."""
    env = dict(os.environ)
    if "LC_CTYPE" in env and os.path.exists(original := "/proc/self/environ"):
        with open(original, "rb") as file:
            if b"\0LC_CTYPE=" not in b"\0" + file.read():
                del env["LC_CTYPE"]
    return env


def linger(address: str, parent: int, seconds: float) -> None:
    """What an orphan does while it holds stdout open. It has a line of its own, so that the call's still ends."""
    _Shim(address).linger(parent, seconds)


def main(address: str, route: int) -> None:
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:  # in place of a closed stream, which the socket would take
        os.set_inheritable(spare, True)
    os.close(spare)
    try:
        _Shim(address).serve(route)
    except (ConnectionError, FileNotFoundError):
        os.write(2, b"fake_claude: the test or command that this call belongs to has ended.\n")
    finally:
        os._exit(_FAILURE_CODE)
