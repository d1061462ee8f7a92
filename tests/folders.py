"""A coding agent that is recorded in one folder, and replayed in fresh ones."""

import json
from contextlib import contextmanager

import pinned
from helpers import run, tool

from claude_replay.broker import Broker
from claude_replay.record import writer
from claude_replay.record.recorder import Recorder
from claude_replay.record.rules import Rules

STREAM_OUTPUT = ["--output-format=stream-json", "--verbose"]
FORMATS = {"stream-json": STREAM_OUTPUT, "text": [], "json": ["--output-format=json"]}


def bash(command):
    return tool("Bash", command=command)


def fill(folder, files):
    for name, text in files.items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)


def shell(command, folder):
    done = run("sh", "-ec", command, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().strip()


class Agent:
    """`folder` is that of the latest run. Each gets `files`, and then the shell command `setup`."""

    cli = pinned.CLI

    def __init__(self, real, work):
        self._real, self.folder, self.tape = real, work, work.parent / "tape.jsonl"
        self.setup, self._replays = "", 0

    def argv(self, prompt="Go on", output=STREAM_OUTPUT):
        return ["-p", prompt, *output, "--allowedTools=Bash,Read,Edit,Write"]

    @contextmanager
    def recording(self, *steps, files=None, named=(), **rules):
        self.api, self._files = self._real(*steps).api, files or {}
        self.prepare(self.folder)
        self.recorder = Recorder(self.cli, Rules(named, **rules))
        with Broker(self.recorder) as broker:
            yield broker.launcher
        writer.save(self.tape, self.recorder)

    def record(self, *steps, prompt="Go on", output=STREAM_OUTPUT, **options):
        self._argv = self.argv(prompt, output)
        with self.recording(*steps, **options) as claude:
            done = run(claude, *self._argv)
        assert done.returncode == 0, done

    def prepare(self, folder, changes=None):
        folder.mkdir(exist_ok=True)
        fill(folder, self._files | (changes or {}))
        if self.setup:
            shell(self.setup, folder)
        self.folder = folder

    def fresh_folder(self, changes=None):
        self._replays += 1
        self.prepare(self.tape.parent / f"replay-{self._replays}", changes)
        return self.folder

    def replay(self, changes=None, exclude=None):
        return self.replay_in(self.fresh_folder(changes), exclude)

    def replay_in(self, folder, exclude=None):
        if exclude:
            return run(
                "claude-record", "replay", self.tape, "--exclude", exclude, "--", "claude", *self._argv, cwd=folder
            )
        return run("fake_claude", *self._argv, cwd=folder, env={"FAKE_CLAUDE_CASSETTE": self.tape})

    def miss(self, changes=None):
        done = self.replay(changes)
        assert done.returncode == 96, changes
        return done.stderr.decode()

    def warning(self):
        [warning] = self.recorder.warnings
        return warning

    def pins(self):
        return self._lines()[1].get("pins", {}).get("1", {})

    def changed(self):
        return [line["file"]["path"] for line in self._lines() if "file" in line]

    def _lines(self):
        return [json.loads(line) for line in self.tape.read_bytes().splitlines()]
