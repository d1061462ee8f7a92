"""The real CLI on Windows, without its Bash tool. Under Wine it is release 2.1.37, on Node.js."""

import json
import os
from pathlib import Path

import pinned
import pytest
from folders import Agent
from helpers import WINDOWS, WINE, eventually, run, text_of, tool, working_in
from permissions import DONE, failures, write, yes
from real_commands import drift

from claude_lib import ClaudeError, create_session, execute_one_shot, resume_session

pytestmark = [pytest.mark.skipif(not WINDOWS, reason="only for Windows"), pytest.mark.usefixtures("work")]

CLI = str(pinned.ROOT / "tests/programs/claude.cmd") if WINE else pinned.CLI


def test_text_arrives_as_it_is_in_both_directions(real):
    text = 'a" & %PATH% ^ 안녕\r\nC:\\new'
    api = real({"text": text}, cli=CLI)
    assert text_of(execute_one_shot(f"/clear {text}", system_prompt=f"Rule {text}", stream=True)) == text
    assert json.dumps(f"/clear {text}", ensure_ascii=False)[1:-1] in api.sent()
    assert json.dumps(f"Rule {text}", ensure_ascii=False)[1:-1] in api.sent()


def test_a_session_remembers_within_a_process_and_after_it(real):
    api = real({"text": "FINE"}, cli=CLI)
    with create_session("ONE", keep_alive=True) as session:
        session.send("TWO")
    resume_session(session.session_id).send("THREE")
    assert api.history("ONE", "TWO", "THREE", "FINE") == ["ONE", "FINE", "TWO", "FINE", "THREE"]


def test_a_failure_has_its_reason(real):
    real({"status": 429}, cli=CLI)
    with pytest.raises(ClaudeError) as raised:
        execute_one_shot("hi")
    assert raised.value.reason == "throttled"


def test_a_closed_stream_ends_the_cli(real, work):
    real({"text": "one two", "stall": 1}, cli=CLI)
    with execute_one_shot("hi", stream=True) as stream:
        next(stream)
        assert working_in(work)
    eventually(lambda: working_in(work) == [])


def test_a_function_is_a_tool_and_the_answer_is_typed(real):
    def double(number: int) -> int:
        """Doubles it."""
        return 2 * number

    api = real(tool("mcp__claude_lib__double", number=21), tool("StructuredOutput", answer=42), DONE, cli=CLI)
    schema = {"type": "object", "properties": {"answer": {"type": "integer"}}}
    assert execute_one_shot("go", tools=[double], output_type=schema)["output"] == {"answer": 42}
    assert '"text": "42"' in api.sent()


def test_approved_file_tools_stay_in_the_folder(real, work):
    write("inside.txt", "OPEN")
    write(secret := work.parent / "secret.txt", "PASSWORD")
    git_bash = f"/{secret.drive[0].lower()}{secret.as_posix()[2:]}"
    outside = [str(secret), secret.as_posix(), git_bash, r"..\secret.txt", rf"{work}\..\SECRET.TXT"]
    reads = [tool("Read", file_path=path) for path in (str(work / "inside.txt"), *outside)]
    writes = [tool("Write", file_path=str(work / name), content="") for name in ("new.txt", r".GIT\config")]
    api = real(*reads, *writes, DONE, cli=CLI)
    assert failures(approve=yes) == [False, *[True] * len(outside), False, True]
    assert "OPEN" in api.sent()
    assert "PASSWORD" not in api.sent()


@pytest.mark.parametrize("is_moved", [False, True])
def test_other_conversations_cannot_be_read(real, work, is_moved):
    api = real(cli=CLI)
    folder = work.parent / "my [settings]" if is_moved else api.home / ".claude"
    files = folder / "projects/other/chat.jsonl", folder / "notes.txt"
    for file in files:
        write(file, "text")
    real(*(tool("Read", file_path=str(file)) for file in files), DONE, cli=CLI)
    assert failures(allowed_tools=["Read"], env={"CLAUDE_CONFIG_DIR": str(folder) if is_moved else None}) == [
        True,
        False,
    ]


def test_an_agents_edits_replay_in_another_folder(real, work):
    class Editor(Agent):
        cli = CLI

    agent, old, new = Editor(real, work), str(work / "src/a.txt"), str(work / "out/b.txt")
    edit = tool("Edit", file_path=old, old_string="one", new_string="two")
    steps = tool("Read", file_path=old), edit, tool("Write", file_path=new, content="new"), {"text": f"See {new}"}
    agent.record(*steps, files={"src/a.txt": "one"})
    assert agent.changed() == ["src/a.txt", "out/b.txt"]
    assert os.environ["USERNAME"].lower() not in agent.tape.read_text("utf-8").lower()
    result = json.loads(agent.replay().stdout.splitlines()[-1])["result"]
    assert result == f"See {agent.folder / 'out/b.txt'}"
    assert [(agent.folder / name).read_text() for name in ("src/a.txt", "out/b.txt")] == ["two", "new"]
    assert "src/a.txt" in agent.miss({"src/a.txt": "other"})


def test_a_scripted_model(fake_claude, monkeypatch, work):
    monkeypatch.setenv("CLAUDE_RECORD_CLI", CLI)
    write("CLAUDE.md", "Use tabs")
    fake = fake_claude(real=True, tool_calls=[("Write", {"file_path": str(work / "a"), "content": "1"})], reply="Done")
    assert run("claude", "-p", "hi", "--allowedTools=Write").stdout == b"Done\n"
    assert Path("a").read_text() == "1"
    assert "Use tabs" in fake.requests[0].text


def test_a_cli_that_escapes_a_replay_reaches_no_account(real):
    account = real({"text": "paid for"})
    done = run("claude-record", "run", "--", "cmd", "/c", os.path.normpath(CLI), "-p", "hi")
    assert done.returncode == 96
    assert b"cannot be redirected" in done.stderr
    assert account.requests == []


def test_stub_capture_and_drift():
    write("../script.json", [{"text": "scripted"}])
    command = "--cli", CLI, "--", "claude", "-p", "hi", "--output-format=json"
    assert json.loads(run("claude-record", "stub", "../script.json", *command).stdout)["result"] == "scripted"
    assert run("claude-record", "capture", "../tape.jsonl", "--stub-api=../script.json", *command).stderr == b""
    assert drift("../tape.jsonl", cli=CLI) == (0, set(), [])
