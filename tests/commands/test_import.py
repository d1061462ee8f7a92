import asyncio
import json
from pathlib import Path, PurePosixPath, PureWindowsPath

import claude_agent_sdk as sdk
import pytest
from helpers import HELLO, STREAM, lines, run, user

from claude_lib import create_session, execute_one_shot
from claude_replay.system import SHELL

pytestmark = pytest.mark.usefixtures("work")
STREAMED = "--output-format=stream-json", "--verbose"


def printed(*flags, scenario="success", stdin=""):
    return run("fake_claude", "-p", *flags, stdin=stdin, env={"FAKE_CLAUDE_SCENARIO": scenario}).stdout


def import_(data, *flags):
    Path("saved.log").write_bytes(data)
    return run("claude-record", "import", "saved.log", "tape.jsonl", *flags)


def replay(*flags):
    return run("claude-record", "replay", "tape.jsonl", "--", "claude", "-p", *flags)


@pytest.mark.parametrize(
    "save",
    [
        lambda: printed("hi", *STREAMED),
        lambda: printed("hi", *STREAMED, "--include-partial-messages"),
        lambda: printed("hi", *STREAMED, scenario="noisy_stdout"),
        lambda: b"\xef\xbb\xbf\n" + printed("hi", *STREAMED).replace(b"\n", b"\r\n\r\n"),
        lambda: printed("hi", *STREAMED).decode().encode("utf-16"),
        lambda: printed("hi", "--output-format=json"),
        lambda: printed("hi", "--output-format=json", "--verbose"),
        lambda: json.dumps(json.loads(printed("hi", "--output-format=json")), indent=2).encode(),
    ],
    ids=["stream", "partial", "noise", "BOM and CRLF", "UTF-16", "json", "json array", "laid out"],
)
def test_saved_output_replays_for_any_caller(fake_claude, save):
    assert import_(save()).returncode == 0
    assert replay("anything", "--model=other").stdout.decode() == HELLO + "\n"
    fake_claude(cassette="tape.jsonl")
    assert execute_one_shot("hi")["result"] == HELLO


def test_it_replays_through_the_official_sdk(fake_claude):
    async def messages():
        return [message async for message in sdk.query(prompt="hi")]

    import_(printed("hi", *STREAMED, scenario="subagent"))
    fake_claude(cassette="tape.jsonl")
    assert isinstance(asyncio.run(messages())[-1], sdk.ResultMessage)


def test_a_failure_keeps_its_exit_code():
    import_(printed("hi", *STREAMED, scenario="rate_limit"))
    assert replay("hi").returncode == 1


def test_a_prompt_that_is_given_must_match():
    import_(printed("hi", *STREAMED), "--prompt=Say hi")
    assert replay("Say hi").returncode == 0
    assert b"- Say hi\n    + Say bye" in replay("Say bye").stderr


def import_two_turns():
    output = printed(*STREAM, stdin=lines(user("a"), user("b")), scenario="success,tool_use")
    import_(output, "--prompt=a", "--prompt=b")


def test_the_turns_of_a_conversation_are_one_process(fake_claude):
    import_two_turns()
    fake_claude(cassette="tape.jsonl")
    with create_session("a", keep_alive=True) as session:
        assert session.send("b")["result"] == "The command printed hello."


def test_a_later_turn_in_a_process_of_its_own_is_a_miss():
    import_two_turns()
    done = run("claude-record", "replay", "tape.jsonl", "--", *SHELL, "claude -p a && claude -p --continue b")
    assert b"prompt 2" in done.stderr
    assert done.returncode != 0


@pytest.mark.parametrize("home", [PurePosixPath("/Users/ada"), PureWindowsPath(r"C:\Users\ada")], ids=str)
def test_it_is_redacted_and_says_where_it_came_from(home):
    init = {"type": "system", "subtype": "init", "cwd": str(home / "app"), "skills": ["her-own"], "session_id": "s"}
    said = f"{home / 'app/a.py'} and {home / 'notes'} hold sk-ant-{'a' * 30}"
    import_(lines(init, {"type": "result", "subtype": "success", "result": said, "session_id": "s"}).encode())
    text = Path("tape.jsonl").read_text()
    assert [word for word in ("ada", "her-own", "sk-ant") if word in text] == []
    assert json.loads(text.splitlines()[0]).items() >= {"origin": "imported", "source": "saved.log"}.items()


@pytest.mark.parametrize(
    ("data", "flags", "message"),
    [
        (b" \n", [], "saved.log is empty"),
        (b"Hello!\n", [], "holds no event of the CLI. Save the output of --output-format"),
        (b"\xff\x00\xfe", [], "holds no event of the CLI"),
        (b'{"type":"system"}\n{"type":"res', [], "ends in the middle of a turn"),
        (b'{"type":"result"}\n{"type":"assistant"}', [], "ends in the middle of a turn"),
        (b'{"claude_cassette":1}', [], "is a cassette already"),
        (b'{"type":"user","parentUuid":null}', [], "is a transcript"),
        (b'{"type":"result"}', ["--prompt=a", "--prompt=b"], "holds 1 turn. Give --prompt once for each"),
    ],
)
def test_what_cannot_be_a_cassette(data, flags, message):
    done = import_(data, *flags)
    assert message in done.stderr.decode()
    assert done.returncode == 1
    assert not Path("tape.jsonl").exists()
