import json
import sys
from pathlib import Path

import pinned
import pytest
from helpers import needs_real_cli, needs_sh, run

from claude_replay.system import SHELL

pytestmark = pytest.mark.usefixtures("work")
ECHO = """
    print(sys.argv[2], file=open(sys.argv[0] + ".live", "a"))
    if sys.argv[2] == "outage":
        sys.exit(result("API Error: 429", is_error=True, api_error_status=429) or 1)
    print("live", sys.argv[2])
"""
RUNNER = """\
import json, os, subprocess, sys
for name, prompts in json.load(open("../tests.json")).items():
    for prompt in prompts.replace("RANDOM", os.urandom(3).hex()).split():
        code = subprocess.call(["claude", "-p", prompt], env={**os.environ, "CLAUDE_CASSETTE": name})
sys.exit(int(sys.argv[1]) if sys.argv[1:] else code)
"""


class Suite:
    """Each keyword is a test with its prompts. The exit code is the last call's, unless one is given."""

    def __init__(self, cli):
        self.cli, self._marks = cli, Path(f"{cli}.live")

    def run(self, *flags, exit_code=None, **tests):
        Path("../runner.py").write_text(RUNNER)
        Path("../tests.json").write_text(json.dumps(tests))
        self._marks.write_text("")
        command = sys.executable, "../runner.py", *([] if exit_code is None else [exit_code])
        done = run("claude-record", "run", "--cli", self.cli, *flags, "--", *command)
        self.live, self.said = self._marks.read_text().split(), done.stderr.decode()
        return done


@pytest.fixture
def suite(script):
    return Suite(script(ECHO))


def cassettes():
    return {path.relative_to("cassettes").as_posix(): path.read_text() for path in Path("cassettes").rglob("*.jsonl")}


def test_each_test_has_its_cassette_and_only_what_is_stale_is_recorded(suite):
    assert suite.run("--record", one="a", two="b c").stdout == b"live a\nlive b\nlive c\n"
    before = cassettes()
    assert before.keys() == {"one.jsonl", "two.jsonl"}
    assert suite.run("--record", two="b changed", new="d").returncode == 0
    assert suite.live == ["d", "b", "changed"]
    assert cassettes()["one.jsonl"] == before["one.jsonl"]
    assert suite.run(new="d", two="b changed", one="a").returncode == 0
    assert suite.live == []


def test_a_hidden_miss_fails_the_run_and_its_hint_is_safe(suite):
    suite.run("--record", "--dir=tapes", one="a")
    assert suite.run("--dir=tapes", one="b", exit_code=0).returncode == 96
    assert "To record it, run: claude-record run --record --dir tapes -- " in suite.said


def test_a_failed_command_saves_nothing_but_keeps_what_was_paid_for(suite):
    assert suite.run("--record", one="a", exit_code=3).returncode == 3
    assert cassettes() == {}
    assert f"claude-record show {Path('cassettes/one.jsonl.rejected')}" in suite.said


def test_an_outage_is_saved_only_on_request(suite):
    assert suite.run("--record", one="outage", exit_code=0).returncode == 96
    assert cassettes() == {}
    assert suite.run("--record", "--allow-errors", one="outage", exit_code=0).returncode == 0


def test_a_prompt_that_changes_on_each_run_is_not_recorded_for_ever(suite):
    suite.run("--record", one="a")
    assert suite.run("--record", one="b", two="run-RANDOM").returncode == 96
    assert len(suite.live) == 2


def test_calls_that_were_not_made_are_named_and_stay(suite):
    suite.run("--record", shared="a b")
    before = cassettes()
    suite.run("--record", shared="a")
    assert f"this run did not make call 2 of {Path('cassettes/shared.jsonl')}" in suite.said
    assert cassettes() == before


@pytest.mark.parametrize("name", ["my test", "suite/한글", "../up", "/etc/x", "a > b?", "x" * 300, "a\nb", "a/./b"])
def test_any_name_stays_in_the_folder(suite, name, tmp_path):
    def call(*flags):
        return run("claude-record", "run", *flags, "--", "claude", "-p", "hi", env={"CLAUDE_CASSETTE": name})

    call("--record", "--cli", suite.cli)
    assert call().stdout == b"live hi\n"
    [path] = tmp_path.rglob("*.jsonl")
    assert path.is_relative_to(Path("cassettes").resolve())
    assert (path == Path(f"cassettes/{name}.jsonl").resolve()) == (name in ("my test", "suite/한글"))


@needs_sh
def test_each_tests_list_of_scenarios_advances_by_itself():
    twice = "claude -p hi >/dev/null; echo $?; " * 2
    test = "(export CLAUDE_CASSETTE={} FAKE_CLAUDE_SCENARIO=rate_limit,success; {}) >{}.txt &"
    command = "".join(test.format(name, twice, name) for name in "ab") + "wait; cat a.txt b.txt"
    assert run("claude-record", "run", "--", "sh", "-c", command).stdout.split() == [b"1", b"0", b"1", b"0"]


def test_a_settings_file_is_found_from_the_calls_folder():
    Path("sub").mkdir()
    Path("sub/s.json").write_text('{"answer": {"reply": "2"}}')
    done = run("claude-record", "run", "--", *SHELL, "cd sub && claude -p hi", env={"FAKE_CLAUDE_SETTINGS": "s.json"})
    assert done.stdout == b"2\n"


def test_a_call_that_chooses_nothing_fails_the_run_unless_it_asks_for_the_version():
    assert run("claude-record", "run", "--", "claude", "--version").returncode == 0
    done = run("claude-record", "run", "--", *SHELL, "claude -p hi || exit 0")
    assert done.returncode == 96
    assert b"Set CLAUDE_CASSETTE=name" in done.stderr


@needs_sh
@needs_real_cli
def test_parallel_workers_resume_their_conversations_on_the_real_cli():
    Path("stub.json").write_text(json.dumps([{"text": "first"}, {"text": "second"}]))
    Path("chat.sh").write_text("""export CLAUDE_CASSETTE=$1
        id=$(claude -p hello --output-format json | sed 's/.*"session_id":"\\([^"]*\\)".*/\\1/')
        claude -p again --resume "$id" >"../$1.txt" """)
    command = "sh", "-c", "sh chat.sh a & sh chat.sh b & wait; cat ../a.txt ../b.txt"
    for flags in (["--record", "--stub-api=stub.json", "--cli", pinned.CLI], []):
        done = run("claude-record", "run", *flags, "--", *command)
        assert done.stdout == b"second\nsecond\n", done.stderr
        assert done.returncode == 0


@needs_sh
@pytest.mark.parametrize("command", [["run"], ["replay", "cassettes/one.jsonl"]])
def test_speed_paces_a_replay(suite, command):
    suite.run("--record", one="a")
    header, call, *frames = cassettes()["one.jsonl"].splitlines()
    late = [json.dumps({**json.loads(frame), "t": number * 10**7}) for number, frame in enumerate(frames)]
    Path("cassettes/one.jsonl").write_text("\n".join([header, call, *late]))
    patient = "--", "timeout", "3", "claude", "-p", "a"
    assert run("claude-record", *command, *patient, env={"CLAUDE_CASSETTE": "one"}).returncode == 0
    assert run("claude-record", *command, "--speed=1", *patient, env={"CLAUDE_CASSETTE": "one"}).returncode == 124


def test_the_hint_after_a_miss_in_a_filtered_run_names_no_command_that_drops_calls(suite):
    run("claude-record", "capture", "all.jsonl", "--cli", suite.cli, "--", *SHELL, "claude -p a && claude -p b")
    said = run("claude-record", "replay", "all.jsonl", "--", "claude", "-p", "changed").stderr.decode()
    assert "claude-record capture all.jsonl -- WHOLE_COMMAND" in said
    assert "-- claude -p changed" not in said


def test_capture_says_so_when_calls_are_lost_and_keeps_them(suite):
    capture = "claude-record", "capture", "all.jsonl", "--cli", suite.cli, "--", *SHELL
    run(*capture, "claude -p a && claude -p b")
    assert run(*capture, "claude -p b && claude -p a && claude -p c").stderr == b""
    old = Path("all.jsonl").read_text()
    assert b"2 of the 3 calls in all.jsonl are not in the new recording" in run(*capture, "claude -p a").stderr
    assert Path("all.jsonl.old").read_text() == old
