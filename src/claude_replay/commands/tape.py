"""What the commands that record or replay have been told."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from claude_replay import system
from fake_claude.cassette.secrets import Secrets
from fake_claude.state import State


@dataclass(frozen=True)
class Tape:
    """The fields but the last are the commands' options of the same names."""

    cli: str | None = None
    stub_api: Path | None = None
    speed: float | None = None
    files: Sequence[str] = ()
    inputs: Sequence[str] = ()
    exclude: Sequence[str] = ()
    ignore: Sequence[str] = ()
    redact: Sequence[str] = ()
    conversations: State = field(default_factory=State)  # one test may resume what another began

    def quote(self, *words: str) -> str:
        """A command line to show, with no secret in it."""
        return system.quote(list(map(Secrets(os.environ, self.redact).hide, words)))
