import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from claude_lib._usage import command as lib_command
from claude_replay import command
from claude_replay.stub import script as stub_script
from fake_claude.cassette.format import BUILTINS

SUCCESS = Path(BUILTINS, "success.jsonl")


def invoke(*argv):
    return CliRunner().invoke(command.group, list(map(str, argv)), catch_exceptions=False)


def test_show(snapshot, monkeypatch):
    monkeypatch.chdir(BUILTINS)
    shown = "".join(
        invoke("show", f"{name}.jsonl").stdout for name in ("tool_use", "thinking", "missing_verbose", "max_turns")
    )
    assert "\n".join(line.partition(" after ")[0] for line in shown.splitlines()) == snapshot


def test_show_keeps_escapes_from_the_terminal(work):
    Path("t.jsonl").write_text(SUCCESS.read_text("utf-8").replace("Hello!", r"\u001b[2J"))
    assert r"\x1b[2J How can" in invoke("show", "t.jsonl").stdout


def test_scenarios_say_which_are_recorded():
    rows = dict(line.split()[:2] for line in invoke("scenarios").stdout.splitlines())
    assert (rows["rate_limit"], rows["rate_limit_stderr"], rows["not_installed"]) == (
        "recorded",
        "synthetic",
        "synthetic",
    )


def test_the_built_in_cassettes_are_sound_and_say_where_they_come_from():
    assert invoke("check", BUILTINS).exit_code == 0
    assert {json.loads(path.read_text().splitlines()[0])["origin"] for path in Path(BUILTINS).iterdir()} == {"stub API"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("Hello!", "sk-" + "ant-" + "k" * 30), "call 1 holds a secret"),
        (lambda text: text.replace('" How"', '" sk-an"').replace('" can"', '"t-kkkkkkkkkk"'), "call 1 holds a secret"),
        (lambda text: text + "stray\n", "1 line belongs to no call"),
        (lambda text: text + "<<<<<<< HEAD\n", "conflict"),
        (lambda text: text[:-30], "is not a valid frame"),
        (lambda text: "", "should be a header"),
    ],
)
def test_check(work, change, message):
    Path("cassettes").mkdir()
    shutil.copy(SUCCESS, "good.jsonl")
    Path("data.jsonl").write_text("{}")
    Path("cassettes/bad.jsonl").write_text(change(SUCCESS.read_text("utf-8")), "utf-8")
    done = invoke("check")
    assert (done.exit_code, done.stdout) == (1, "Cassettes checked: 2. Problems: 1.\n")
    assert (message in done.stderr, "kkkk" in done.stderr) == (True, False)


def test_checking_nothing_is_a_failure(work):
    assert invoke("check").exit_code == 1


@pytest.mark.parametrize("group", [command.group, lib_command.group])
def test_each_help_has_an_example(group):
    for argv in ([], *([name] for name in group.commands)):
        assert "Example:" in CliRunner().invoke(group, [*argv, "--help"]).stdout


def test_a_stub_script_as_editors_save_it(work):
    Path("s.json").write_bytes('\ufeff\r\n[\r\n\r\n{"text": "안녕"}\r\n]\r\n'.encode())
    assert stub_script.load(Path("s.json")) == [{"text": "안녕"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[]", "no steps"),
        ('["hi"]', "step 1 is not an object"),
        ('[{"text": "a"}, {"status": "429"}]', "step 2 is wrong: status must be of the type int"),
        ('{"delay": 1}', "needs one of"),
        ('{"tools": ["Bash"]}', "tools must be a list such as"),
        ('{"when": "(", "text": ""}', "bad pattern"),
        ("{", "line 1"),
    ],
)
def test_a_bad_stub_script(work, text, message):
    Path("s.json").write_text(text)
    with pytest.raises(stub_script.ScriptError, match=f"s.json: .*{message}"):
        stub_script.load(Path("s.json"))


def test_show_has_the_words_of_a_call_that_was_cut_short(work):
    kept = SUCCESS.read_text("utf-8").partition('" can"')[0].splitlines()[:-1]
    Path("t.jsonl").write_text("\n".join([*kept, '{"t":900,"exit":-9}']))
    assert "claude  Hello! How (cut short)" in invoke("show", "t.jsonl").stdout
