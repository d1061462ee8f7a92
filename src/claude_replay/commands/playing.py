"""How the commands have the fake answer."""

from collections.abc import Mapping
from pathlib import Path

from claude_replay.commands.tape import Tape
from claude_replay.fake_backend import FakeBackend
from fake_claude import environment
from fake_claude.cassette.format import Playback
from fake_claude.engine import Fake
from fake_claude.scenarios.script import Script
from fake_claude.state import State


def player_for(tape: Tape, cassette: Path, remedy: str, env: Mapping[str, str], state: State) -> FakeBackend:
    playback = Playback(str(cassette.resolve()), remedy, tape.ignore, exclude=tape.exclude, shared=tape.conversations)
    return backend_for(tape, Fake(environment.settings_from(env), state, Script(), playback), playback.path)


def backend_for(tape: Tape, fake: Fake, name: str) -> FakeBackend:
    """`name` tells it from the other fakes that share its state."""
    speed = fake.settings.speed if tape.speed is None else tape.speed
    return FakeBackend(fake._replace(settings=fake.settings._replace(name=name, speed=speed, redact=tape.redact)))
