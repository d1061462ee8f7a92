"""From raw calls to a cassette's lines, with no process in between."""

import json
from types import SimpleNamespace

import pytest
from helpers import lines, posix_only

from claude_replay.record.file_watch import Change
from claude_replay.record.raw_call import RawCall
from claude_replay.record.recorder import Recorder
from claude_replay.record.redaction import call_lines
from claude_replay.record.rules import Rules
from fake_claude.cassette import files
from fake_claude.cassette.inputs import digest
from fake_claude.cassette.masks import Masks
from fake_claude.console import system

SECRET = "Value-of-token"
ASSIGNED = f"MY_TOKEN={SECRET}".encode()


def call(*frames, argv=("-p", "hi"), env=None, cwd="/no-such-app", **fields):
    raw = RawCall(list(argv), cwd, env or {})
    vars(raw).update(fields)
    for kind, value in frames:
        raw.add(kind, value)
    return raw


def out(**event):
    return "out", lines(event).encode()


def saved(*calls, sandbox=None, **rules):
    recorder = Recorder(None, Rules(**rules))
    recorder.raw_calls, recorder.sandbox = list(calls), sandbox
    return [json.loads(line) for line in call_lines(recorder)]


def as_saved(text, *earlier, **options):
    """What becomes of `text` in a later call's output."""
    return saved(*earlier, call(out(text=text)), **options)[-1]["out"]["text"]


@pytest.mark.parametrize(
    "earlier",
    [
        pytest.param(call(env={"MY_TOKEN": SECRET}), id="variable"),
        pytest.param(call(argv=["-p", '--settings={"headers": {"X-Auth": "Bearer Value-of-token"}}']), id="flag"),
        pytest.param(call(inputs={"--mcp-config#1": json.dumps({"args": ["--token", SECRET]})}), id="input file"),
        pytest.param(call(argv=["-p", ASSIGNED.decode()]), id="prompt"),
        pytest.param(call(("err", ASSIGNED)), id="plain output"),
        pytest.param(call(out(text=f'MY_TOKEN="{SECRET}"')), id="event"),
        pytest.param(call(out(type="control_response", args=["--token", SECRET])), id="control response"),
        pytest.param(call(("file", Change("a", ASSIGNED, None, False))), id="deleted file"),
        pytest.param(call(("file", Change("a", None, ASSIGNED, False))), id="new file"),
        pytest.param(call(("out", f"Organization: {SECRET}\n".encode()), argv=["auth", "status"]), id="account"),
    ],
)
def test_what_one_call_reveals_is_hidden_in_all(earlier):
    assert as_saved(SECRET, earlier) == "[REDACTED]"


def test_what_a_control_request_reveals_is_hidden_in_all():
    request = {"type": "control_request", "request": {"subtype": "mcp_set_servers", "args": ["--token", SECRET]}}
    earlier = call(("in", lines(request).encode()), argv=["-p", "--input-format=stream-json"])
    assert as_saved(SECRET, earlier) == "[REDACTED]"


@pytest.mark.parametrize(
    ("event", "text", "expected"),
    [
        ({"account": {"email": "me@example.com"}}, "me@example.com", "[REDACTED]"),
        ({"account": {"organization": "Research"}}, "Research", "Research"),
        ({"email": "customer@example.com"}, "customer@example.com", "customer@example.com"),
        ({"args": ["--token", SECRET]}, SECRET, SECRET),
    ],
)
def test_a_conversations_data_is_not_taken_for_the_account_or_a_configuration(event, text, expected):
    assert as_saved(text, call(out(**event))) == expected


@posix_only("no folder on Windows is spelled like a route")
@pytest.mark.parametrize("frame", [out(file_path="/no-such-app/notes"), ("file", Change("notes/a", b"", None, False))])
def test_a_file_that_is_gone_is_still_a_path(frame):
    assert as_saved("/no-such-app/notes /no-such-app/login", call(frame)) == "<claude:cwd>/notes /no-such-app/login"


def test_the_users_home_is_hidden_beside_the_calls_own(monkeypatch):
    monkeypatch.setenv(system.HOME, "/home/me")
    raw = call(out(text="/home/me /home/stub /home/call"), env={system.HOME: "/home/call"})
    assert saved(raw, sandbox=SimpleNamespace(home="/home/stub"))[-1]["out"]["text"].split() == ["<claude:home>"] * 3


@pytest.mark.parametrize(("keep_inventory", "skills"), [(False, []), (True, ["private"])])
def test_the_users_skills(keep_inventory, skills):
    raw = call(out(type="system", subtype="init", skills=["private"]))
    assert saved(raw, keep_inventory=keep_inventory)[-1]["out"]["skills"] == skills


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (Change(SECRET, None, b"a", False), {"path": "[REDACTED]", "before": [], "text": "a"}),
        (
            Change("a", None, ASSIGNED, True),
            {"path": "a", "before": [], "text": "MY_TOKEN=[REDACTED]", "executable": True},
        ),
        (
            Change("a", b"b", None, False, SECRET),
            {"path": "a", "before": [digest(b"b")], "text": None, "emptied": "[REDACTED]"},
        ),
    ],
)
def test_a_file_change(change, expected):
    assert saved(call(("file", change), env={"MY_TOKEN": SECRET}))[-1]["file"] == expected


@pytest.mark.parametrize("folder", ["/no-such-app", "/other/app"])
def test_a_change_to_a_file_that_holds_a_route_replays_in_any_folder(work, folder):
    (work / "a").write_bytes(old := b"GET /no-such-app/login")
    change = saved(call(("file", Change("a", old, b"new", False))))[-1]["file"]
    files.replay(change, str(work), Masks(folder, {}, {}))
    assert (work / "a").read_text() == "new"


def test_a_line_that_a_secret_swallowed_leaves_no_frame():
    raw = call(("err", b"Value-of\ntoken"), env={"MY_TOKEN": "Value-of\ntoken"})
    assert [frame["err"] for frame in saved(raw)[1:]] == ["[REDACTED]"]


def test_an_event_is_read_as_the_text_that_it_holds():
    assert as_saved("abc123x", call(out(text="password: abc123x"))) == "[REDACTED]"


def test_the_start_of_a_streamed_value_is_no_secret_of_its_own():
    piece = b'{"type":"stream_event","event":{"delta":{"text":"MY_TOKEN=Value-of"}}}\n'
    assert as_saved("Value-of", call(("out", piece))) == "Value-of"


def test_what_a_pinned_file_reveals_is_hidden_in_all():
    folder = SimpleNamespace(header=dict, pinning=SimpleNamespace(texts=[ASSIGNED.decode()]))
    assert as_saved(SECRET, call(follower=SimpleNamespace(folder=folder))) == "[REDACTED]"


def test_a_calls_first_and_last_lines():
    header, end = saved(call(("exit", 3), argv=["-p", ASSIGNED.decode()]))
    assert header["prompts"] == ["MY_TOKEN=[REDACTED]"]
    assert end["exit"] == 3
