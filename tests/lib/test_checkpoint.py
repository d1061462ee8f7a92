"""No answer is lost, none is paid for twice, and none is served stale."""

import asyncio
import codecs
import dataclasses
import datetime
import os
import sys
from pathlib import Path

import pydantic
import pytest
from checkpoints import FILE, PROMPTS, batch, saved
from helpers import HELLO, posix_only, run

from claude_lib import ClaudeError, Pool
from claude_lib._batch import checkpoint


@pytest.fixture
def fake(fake_claude, work):
    return fake_claude(in_process=True)


@pytest.mark.parametrize("in_process", [False, True])
def test_a_second_run_makes_only_the_calls_that_failed(fake_claude, work, in_process):
    fake = fake_claude(["success", "crash", "success"], in_process=in_process)
    first = batch()
    with Pool(size=2) as pool:
        second = asyncio.run(pool.amap(PROMPTS, checkpoint="run.jsonl"))
    assert sorted(call.prompt for call in fake.calls) == sorted([*PROMPTS, "b"])
    assert second[::2] == first[::2]
    assert second[1]["result"] == HELLO


def test_the_format(fake):
    [result] = batch(["a secret prompt"])
    [entry] = saved()
    assert list(entry) == ["claude_lib_checkpoint", "key", "index", "result"]
    assert {**entry["result"], "output": None} == result
    assert "secret" not in FILE.read_text("utf-8")


@posix_only("on Windows a file has the rights of its folder")
@pytest.mark.parametrize("exists", [False, True])
def test_the_file_is_private(fake, exists):
    if exists:
        FILE.touch(0o644)
    batch()
    assert FILE.stat().st_mode & 0o777 == 0o600


def test_answers_follow_their_prompts_when_the_list_changes(fake_claude, work):
    fake_claude(reply=["A", "B", "C", "new"], in_process=True)
    batch()
    assert [each["result"] for each in batch(["c", "z", "a"])] == ["C", "new", "A"]


def test_a_repeated_prompt_keeps_an_answer_for_each_time(fake_claude, work):
    fake_claude(reply=["1", "2", "3"], in_process=True)
    batch(["p"] * 2)
    FILE.write_text("".join(reversed(FILE.read_text("utf-8").splitlines(keepends=True))))  # as if they had finished so
    assert [each["result"] for each in batch(["p"] * 3)] == ["1", "2", "3"]


def test_any_text_comes_back(script, work):
    texts = ["\ud83d", "\\\ud83d", "한\u2028\r\n\x00😀"]
    cli = script("result(json.loads(input())['message']['content'])")
    batch(texts, cli_path=cli)
    assert [each["result"] for each in batch(texts, budget_usd=0, cli_path=cli)] == texts


def test_a_stopped_batch_still_gives_what_is_saved_and_that_is_free(fake_claude, work):
    fake_claude(result={"total_cost_usd": 1}, in_process=True)
    batch(["a", "z"])
    outcomes = batch([*"abcdefz"], budget_usd=1)
    assert [isinstance(each, ClaudeError) for each in outcomes] == [False, False, True, True, True, True, False]


@dataclasses.dataclass
class Due:
    day: datetime.date


@pytest.mark.parametrize(
    ("output_type", "reply", "output"),
    [
        (Due, {"day": "2026-02-01"}, Due(datetime.date(2026, 2, 1))),
        (set[int], {"value": [1]}, {1}),
        ({"type": "object"}, {"a": 1}, {"a": 1}),
    ],
)
def test_typed_outputs_come_back_typed(fake_claude, work, output_type, reply, output):
    fake_claude(reply=reply, in_process=True)
    batch(["a"], output_type=output_type)
    assert batch(["a"], budget_usd=0, output_type=output_type)[0]["output"] == output


def test_an_answer_that_a_new_validator_refuses_is_run_again(fake_claude, work):
    fake = fake_claude(reply=[{"n": 1}, {"n": 2}], in_process=True)
    refused = set()

    class Count(pydantic.BaseModel):
        n: int

        @pydantic.field_validator("n")
        def allowed(cls, n):
            assert n not in refused
            return n

    batch(["a"], output_type=Count)
    refused.add(1)
    assert [batch(["a"], output_type=Count)[0]["output"].n for _ in range(2)] == [2, 2]
    assert len(fake.calls) == 2


def function(source):
    exec(source, scope := {})
    return scope["look"]


LOOK = 'def look(id: int):\n "Finds it."\n return id in {"x", "y", 1}'
SKILL = "---\nname: s\ndescription: d\n---\nBody"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"model": "haiku"}),
        ({"effort": "low"}, {"effort": "high"}),
        ({"system_prompt": "a"}, {"system_prompt": "b"}),
        ({}, {"system_prompt": ""}),
        ({}, {"builtin_tools": True}),
        ({}, {"cwd": ".."}),
        ({}, {"cli_path": "other/claude"}),
        ({"env": {"A": "1"}}, {"env": {"A": "2"}}),
        ({"output_type": list[int]}, {"output_type": list[str]}),
        ({"approve": lambda name, input: True}, {"approve": lambda name, input: False}),
        *[
            ({"tools": [function(LOOK)]}, {"tools": [function(LOOK.replace(*change))]})
            for change in [("Finds", "Gets"), ("int", "str"), ("1}", "2}"), (" in ", " not in ")]
        ],
    ],
)
def test_a_changed_option_is_run_again(fake, before, after):
    for options in (before, after, before, after):
        batch(["a"], **options)
    assert len(fake.calls) == 2


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("agent.md", "Body", {"instructions": "agent.md"}),
        ("skills/s/SKILL.md", SKILL, {"skills": "skills"}),
        ("skills/s/notes.txt", "Body", {"skills": "skills"}),
        ("mcp.json", '{"mcpServers": {}, "note": "Body"}', {"mcp_config": "mcp.json"}),
        ("own.json", '{"language": "Body"}', {"settings": "own.json"}),
        ("more.md", "Body", {"extra_args": ["--append-system-prompt-file", "more.md"]}),
        ("more.md", "Body", {"extra_args": ["--append-system-prompt-file=more.md"]}),
        ("CLAUDE.md", "Body", {"allowed_tools": ["Read"]}),
        (".claude/rules/deep/one.md", "Body", {"trust_folder": False}),
        (".claude/skills/s/SKILL.md", SKILL, {"trust_folder": True}),
        ("~/.claude/CLAUDE.md", "Body", {}),
        ("~/.claude/settings.json", '{"model": "Body"}', {}),
    ],
)
def test_a_changed_file_is_run_again(fake, name, text, options):
    for path, content in [
        ("skills/s/SKILL.md", SKILL),
        (name, text),
        (name, text),
        (name, text.replace("Body", "New")),
    ]:
        (path := Path(path).expanduser()).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        if Path(name).expanduser().exists():
            batch(["a"], **options)
    assert len(fake.calls) == 2


def test_a_model_from_the_environment_counts(fake, monkeypatch):
    batch(["a"])
    monkeypatch.setenv("ANTHROPIC_MODEL", "haiku")
    batch(["a"])
    assert len(fake.calls) == 2


def test_what_changes_no_answer_costs_nothing(fake, monkeypatch, work):
    batch(["a"], env={"ANTHROPIC_API_KEY": "old"}, tools=[function(LOOK)])
    (work / "moved").mkdir()
    FILE.rename("moved" / FILE)
    monkeypatch.chdir("moved")
    commented = function(f"# a note\n\n{LOOK}  # another")
    batch(["a"], env={"ANTHROPIC_API_KEY": "new"}, tools=[commented], timeout=9, idle_timeout=9, retries=2, caller="x")
    assert len(fake.calls) == 1


def test_the_key_is_the_same_in_every_process(script, work):
    program = f"from claude_lib import *\n{LOOK}\nPool(1, cli_path=%r, tools=[look]).map(['a'], checkpoint='run.jsonl')"
    cli = script("input(); input(); result()")
    for seed in (1, 2, 3):
        assert run(sys.executable, "-c", program % cli, env={"PYTHONHASHSEED": seed}).stderr == b""
    assert len(saved()) == 1


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: codecs.BOM_UTF8 + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: codecs.BOM_UTF8 + b"\r\n" + data.replace(b"\n", b"\n \n"),
        lambda data: data.rstrip(),
        lambda data: data + data,
    ],
    ids=["bom", "crlf", "blank lines", "no last line end", "joined"],
)
def test_a_file_that_an_editor_saved(fake, caplog, resave):
    first = batch()
    FILE.write_bytes(resave(FILE.read_bytes()))
    assert batch([*PROMPTS, "d"])[:3] == first
    batch([*PROMPTS, "d"])
    assert len(fake.calls) == 4
    assert caplog.text == ""


@pytest.mark.parametrize("whole_lines", [0, 2])
@pytest.mark.parametrize("kept", [1, 10, 30, -2])
def test_a_torn_last_line_is_replaced(fake, whole_lines, kept):
    batch()
    lines = FILE.read_bytes().splitlines(keepends=True)
    FILE.write_bytes(b"".join(lines[:whole_lines]) + lines[whole_lines][:kept])
    batch()
    assert len(fake.calls) == 6 - whole_lines
    assert [entry["index"] for entry in saved()] == [0, 1, 2]


@pytest.mark.parametrize("damage", [b'{"claude_lib', b"\0\0\xff", b"[1]", b'{"key":"a","index":1,"result":{}}'])
def test_a_damaged_line_loses_only_its_own_answer(fake, caplog, damage):
    batch()
    first, _, last = FILE.read_bytes().splitlines()
    FILE.write_bytes(b"\n".join([first, damage, last, b""]))
    batch()
    assert sorted(call.prompt for call in fake.calls) == sorted([*PROMPTS, "b"])
    assert "Damaged lines in the checkpoint" in caplog.text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"prompt": "a"}\n', "not a checkpoint"),
        (b"my notes", "not a checkpoint"),
        (b'{\n  "prompts": []\n}', "not a checkpoint"),
        (b'[{"claude_lib_checkpoint": 1}]', "not a checkpoint"),
        (b'{"claude_lib_checkpoint": 1}\r{"claude_lib_checkpoint": 1}\r', "not a checkpoint"),
        ('{"claude_lib_checkpoint": 1}\n'.encode("utf-16"), "UTF-8"),
        (b'{"claude_lib_checkpoint": 2}\n', "newer claude-lib"),
    ],
)
def test_another_file_is_left_alone(fake, data, message):
    FILE.write_bytes(data)
    with pytest.raises(ValueError, match=message):
        batch()
    assert FILE.read_bytes() == data
    assert fake.calls == []


@pytest.mark.parametrize(("path", "error"), [("no/run.jsonl", OSError), (".", OSError), (os.devnull, ValueError)])
def test_a_path_that_cannot_keep_answers_costs_nothing(fake, path, error):
    with Pool(size=1) as pool, pytest.raises(error):
        pool.map(PROMPTS, checkpoint=path)
    assert fake.calls == []


def test_two_runs_cannot_share_a_file(fake, monkeypatch):
    monkeypatch.setattr(checkpoint, "LOCK_SECONDS", 0.05)
    with Pool(size=1) as pool:
        first = pool.imap(PROMPTS, checkpoint=FILE)
        next(first)
        with pytest.raises(RuntimeError, match="another batch is using"):
            batch()
        assert len(list(first)) == 2
    batch()
    assert len(fake.calls) == 3


def test_a_run_follows_at_once_on_an_async_loop_that_was_left(fake):
    async def main():
        async with Pool(size=1) as pool:
            async for _ in pool.aimap(PROMPTS, checkpoint=FILE):
                break
            return await pool.amap(PROMPTS, checkpoint=FILE)

    assert [each["result"] for each in asyncio.run(main())] == [HELLO] * 3
