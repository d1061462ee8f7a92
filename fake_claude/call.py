"""One call of the CLI, as the engine sees it."""

from __future__ import annotations

from fake_claude.flags import CommandLine
from fake_claude.inputs import prompt_files
from fake_claude.masks import Masks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from fake_claude.actions import Json
    from fake_claude.state import State


class Call:
    def __init__(
        self,
        argv: list[str],
        env: Mapping[str, str],
        cwd: str,
        settings: Json,
        state: State,
        clock: Callable[[], float],
        terminals: tuple[bool, bool] = (False, False),
    ) -> None:
        self.argv, self.env, self.cwd, self.settings, self.state, self.clock = argv, env, cwd, settings, state, clock
        self.stdin_is_terminal, self.stdout_is_terminal = terminals
        self.line = CommandLine(argv, settings.get("flags", ""))
        self.options = self.line.options
        self.masks = Masks(cwd, env, settings.get("folders", {}), settings.get("redact", ()))
        self.name = settings.get("name", "")
        self.number = state.count("calls")
        self.note(fake=self.name, argv=argv, options=self.options, cwd=cwd)
        if settings.get("log_env"):  # off unless the log is a test's own, which is deleted afterwards
            self.note(env=env, options={**self.options, **prompt_files(self.options, cwd)})

    def note(self, **facts: object) -> None:
        """Add to this call's record, which becomes `fake.calls`."""
        self.state.log({"call": self.number, **facts})

    def delay(self, milliseconds: float) -> float:
        """How many seconds to wait for a recorded gap."""
        speed: float = self.settings.get("speed", 0)
        return max(milliseconds, 0) / 1000 / speed if speed else 0
