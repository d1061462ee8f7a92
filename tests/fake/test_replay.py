"""Matching and replay, on cassettes recorded from a stand-in CLI."""

import json
import os
import time
import uuid
from pathlib import Path

import pytest
from helpers import STREAM, Live, events, lines, posix_only, request, run, user

from fake_claude.cassette import format as cassette

NUMBERED = """
    def answer(prompt):
        with open(sys.argv[0] + ".count", "a+") as count:
            count.write(".")
            number = count.tell()
        chosen = sys.argv[sys.argv.index("--session-id") + 1] if "--session-id" in sys.argv else None
        say(type="system", subtype="init", cwd=os.getcwd())
        result(f"{number}: {prompt}", session_id=chosen or f"00000000-0000-4000-8000-{number:012}")
    if "--input-format" in sys.argv:
        for message in map(json.loads, sys.stdin):
            message["type"] == "user" and answer(message["message"]["content"])
    else:
        answer(sys.stdin.read() or sys.argv[2])
"""
OUT = ["--output-format", "stream-json", "--verbose"]


@pytest.fixture
def tape(recording, script, work, tmp_path):
    """`tape(call, ...)` records calls, each a list of arguments or a pair with stdin, and returns a replayer."""

    def record(*calls, **rules):
        with recording(script(NUMBERED), **rules) as claude:
            for argv, stdin in (call if isinstance(call, tuple) else (["-p", *call, *OUT], "") for call in calls):
                run(claude, *argv, stdin=stdin)
        return replay

    def replay(*argv, stdin="", env=None, cwd=None):
        variables = {"FAKE_CLAUDE_CASSETTE": tmp_path / "tape.jsonl", "FAKE_CLAUDE_STATE": tmp_path / "state"}
        done = run("fake_claude", "-p", *argv, stdin=stdin, env={**variables, **(env or {})}, cwd=cwd)
        return (done.stderr if done.returncode else done.stdout).decode().strip()

    return record


def test_spelling_makes_no_difference(tape):
    replay = tape(["hi", "--allowedTools", "Read", "Edit", "--model", "m", "--json-schema", '{"a": 1, "b": 2}'])
    assert replay("--model=m", '--json-schema={"b":2,"a":1}', "--allowed-tools=Edit,Read", stdin="hi") == "1: hi"


def test_equal_calls_replay_in_order_and_others_in_any(tape):
    replay = tape(["a"], ["b"], ["a"])
    assert [replay("b"), replay("a"), replay("a")] == ["2: b", "1: a", "3: a"]
    assert "used up: this call was recorded 2 times" in replay("a")


def test_one_recording_serves_every_format(tape):
    replay = tape(*[["a"]] * 3)
    assert json.loads(replay("a", "--output-format=json"))["result"] == "1: a"
    assert [event["type"] for event in json.loads(replay("a", "--output-format=json", "--verbose"))] == [
        "system",
        "result",
    ]
    assert '"3: a"' in replay(*STREAM, stdin=lines(request("initialize"), user("a")))
    assert "+ --output-format stream-json --verbose --include-partial" in replay(
        "a", *OUT, "--include-partial-messages"
    )
    assert replay("a", "--output-format=stream-json").endswith("requires --verbose")


@posix_only("it has a quote in a folder's name; test_drives.py has Windows' paths")
def test_fresh_names_match_and_come_back_as_this_runs(tape, work, tmp_path):
    old, new, other = str(uuid.uuid4()), str(uuid.uuid4()), tmp_path / 'else "where"'
    other.mkdir()
    replay = tape([f"{old} /tmp/tmpab12cd34/x {work}/y {os.environ['HOME']}/z"])
    prompt = f"{new} /tmp/tmpz_9xq07k/x {other}/y /home/ci/z"
    assert replay(prompt, cwd=other, env={"HOME": "/home/ci"}) == f"1: {prompt}"


def test_an_exact_match_wins_over_a_loose_one(tape):
    first, second = str(uuid.uuid4()), str(uuid.uuid4())
    replay = tape([first], [second])
    assert replay(second) == f"2: {second}"
    assert "used up" in replay(second)


def test_conversations_with_fresh_ids_stay_apart(tape):
    old, new = ([str(uuid.uuid4()) for _ in "ab"] for _ in "ab")
    replay = tape(["a", "--session-id", old[0]], ["b", "--session-id", old[1]], *(["more", "-r", id] for id in old))
    assert json.loads(replay("a", "--session-id", new[0], "--output-format=json"))["session_id"] == new[0]
    replay("b", "--session-id", new[1])
    assert [replay("more", "-r", id) for id in reversed(new)] == ["4: more", "3: more"]


def test_a_conversation_follows_the_recording_that_goes_its_way(tape):
    replay = tape((STREAM, lines(user("a"), user("b"))), (STREAM, lines(user("a"), user("c"))))
    results = [
        e for e in map(json.loads, replay(*STREAM, stdin=lines(user("a"), user("c"))).splitlines()) if "result" in e
    ]
    assert [result["result"] for result in results] == ["1: a", "4: c"]
    assert results[0]["session_id"][-1] == "1"
    assert "prompt 2:\n    - b\n    + d" in replay(*STREAM, stdin=lines(user("a"), user("d")))


def test_files_count_by_content(tape):
    for name in ("a.md", "task.md"):
        Path(name).write_text("Be\nbrief.")
    replay = tape(*[["hi", "--system-prompt-file", "a.md"]] * 2, inputs=["task.md"])
    Path("b.md").write_bytes(b"\xef\xbb\xbfBe\r\nbrief.")
    assert replay("hi", "--system-prompt-file", "b.md") == "1: hi"
    assert replay("hi", "--system-prompt", "Be\nbrief.") == "2: hi"
    Path("task.md").write_text("Be\nlong.")
    assert "file task.md:\n      Be\n    - brief.\n    + long." in replay("hi", "--system-prompt-file", "b.md")


def test_ignore_patterns(tape):
    replay = tape(["on 2026-01-01"])
    assert "different" in replay("on 2027-02-02")
    command = "claude-record", "replay", "../tape.jsonl", "--ignore", r"\d{4}-\d\d-\d\d", "--", "claude"
    assert run(*command, "-p", "on 2027-02-02").stdout == b"1: on 2026-01-01\n"


def test_a_redacted_prompt_matches_another_secret(tape, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "correct horse")
    replay = tape(*[["use correct horse now"]] * 2)
    assert replay("use battery staple now", env={"DB_PASSWORD": "battery staple"}) == "1: use [REDACTED] now"
    assert "different" in replay("use some other words now")
    assert replay("use dummy now") == "2: use [REDACTED] now"
    assert "correct horse" not in replay("spell correct horse")


def test_a_miss_shows_the_nearest_call_with_invisible_characters(tape, tmp_path):
    replay = tape(["unrelated"], ["Sum up the report", "--model", "a"])
    assert replay("Sum up\u00a0the report ", "--max-turns=2").splitlines() == [
        f"fake_claude: no match in {tmp_path / 'tape.jsonl'}",
        "different: the nearest is call 2 (- recorded, + now)",
        "  --model (not sent now):",
        "    - a",
        "  prompt 1:",
        "    - Sum up the report",
        "    + Sum up\\xa0the report·",
        "  --max-turns (not recorded):",
        "    + 2",
        f"To record it, run: claude-record capture {tmp_path / 'tape.jsonl'} -- YOUR_COMMAND",
    ]


def test_a_miss_in_a_long_line_shows_the_place(tape):
    message = tape(["x" * 5000 + "old" + "y" * 5000])("x" * 5000 + "new" + "y" * 5000)
    assert ("xoldy" in message, "xnewy" in message, len(message) < 1000) == (True, True, True)


def test_a_newer_clis_flags_replay(tape):
    replay = tape(["hi", "--newer", "value"])
    assert "different" in replay("hi", "--newer", "other", *OUT)
    assert "1: hi" in replay("hi", "--newer", "value", *OUT)


def test_commands_use_nothing_up(tape):
    tape((["--version"], ""))
    cassette = {"FAKE_CLAUDE_CASSETTE": "../tape.jsonl", "FAKE_CLAUDE_STATE": "state"}
    assert [run("fake_claude", "-v", env=cassette).stdout for _ in "12"] == [b"9.9.9 (Claude Code)\n"] * 2
    assert run("fake_claude", "auth", "status", env=cassette).returncode == 0


@pytest.mark.parametrize(("close", "message"), [(False, "did not answer its mcp_message"), (True, "closed stdin")])
def test_a_client_that_never_answers_gets_an_error(close, message):
    recording = next(cassette.builtin("callbacks").recordings())
    variables = {"FAKE_CLAUDE_CASSETTE": recording.cassette.path, "FAKE_CLAUDE_REPLY_TIMEOUT": "0.1"}
    with Live("fake_claude", *recording.argv, env=variables) as cli:
        cli.send(request(**recording.header["controls"][0]), user("Hello"))
        close or cli.process.stdout.read()
        assert (cli.finish(), message in cli.stderr) == (96, True)


def test_a_recorded_interrupt_must_come():
    variables = {"FAKE_CLAUDE_CASSETTE": cassette.builtin("interrupt").path}
    done = run("fake_claude", *STREAM, stdin=lines(user("Hello"), request("interrupt")), env=variables)
    assert (done.returncode, "error_during_execution" in str(events(done))) == (1, True)
    assert b"sent `interrupt`" in run("fake_claude", *STREAM, stdin=lines(user("Hello")), env=variables).stderr


def test_what_only_looks_fresh_is_a_difference(tape):
    one, two, three = (str(uuid.uuid4()) for _ in range(3))
    replay = tape(["rm /tmp/old_cache"], [f"{one} {one}"], ["a", "--session-id", one], ["b", "-r", one])
    assert "no match" in replay("rm /tmp/customer_db")
    assert "no match" in replay(f"{two} {three}")
    assert "no match" in replay("b", "-r", two)
    assert "no match" in replay("a", "--session-id", one, "--no-session-persistence")
    assert "'bogus' is invalid" in replay("rm /tmp/old_cache", "--output-format", "bogus", "--verbose")


def test_a_text_prompt_that_looks_like_protocol_is_text(script, recording, tmp_path):
    argv, stdin = ["-p", *OUT], lines(user("a"), user("b"), request("interrupt"))
    with recording(script("sys.stdin.read(); result(); sys.exit(3)")) as claude:
        run(claude, *argv, stdin=stdin)
    assert run("fake_claude", *argv, stdin=stdin, env={"FAKE_CLAUDE_CASSETTE": tmp_path / "tape.jsonl"}).returncode == 3


def test_an_interrupt_may_come_as_late_as_it_was_recorded(tmp_path):
    header, call, *frames = map(json.loads, Path(cassette.BUILTINS, "interrupt.jsonl").read_text().splitlines())
    tape = tmp_path / "late.jsonl"
    tape.write_text(lines(header, call, *({**frame, "t": frame["t"] + 60_000} for frame in frames)))
    env = {"FAKE_CLAUDE_CASSETTE": str(tape), "FAKE_CLAUDE_REPLY_TIMEOUT": "0.001"}
    with Live("fake_claude", *call["argv"], env=env) as cli:
        cli.send(user("Hello"))
        cli.until("text_delta")
        time.sleep(0.2)
        cli.send(request("interrupt"))
        assert cli.until("error_during_execution")["is_error"]
