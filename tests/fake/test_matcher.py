"""Which recorded turn a `Matcher` picks. test_matching.py has whole replays."""

from pathlib import Path

import pytest
from helpers import lines, posix_only

from fake_claude.cassette import commits
from fake_claude.cassette.format import Playback
from fake_claude.cassette.matching import Matcher, unused_calls
from fake_claude.cli.invocation import CallLog, Invocation, Settings
from fake_claude.cli.stdin import Transcript
from fake_claude.state import FolderState, State

A, B, C, D = (f"{digit * 8}-aaaa-4aaa-8aaa-{digit * 12}" for digit in "1234")
SECRET = "Value-of-token"
REWIND = {"subtype": "rewind_conversation", "target_message_uuid": "prompt 2", "turn": 2}


@pytest.fixture(params=["one process", "a process for each call"])
def state(request, work):
    return State() if request.param == "one process" else FolderState(str(work / "state"))


def call(*prompts, flags=(), **fields):
    return {"prompts": list(prompts), "argv": ["-p", *flags], "variables": {}, **fields}


def old_call(*prompts, **fields):
    """As 0.1.0 wrote it."""
    return {name: value for name, value in call(*prompts, **fields).items() if name != "variables"}


def write(*calls):
    rows = (row for number, each in enumerate(calls, 1) for row in ({"call": number, **each}, {"t": 0, "exit": 0}))
    Path("tape.jsonl").write_text(lines({"claude_cassette": 1}, *rows))


def matcher(state, *prompts, flags=(), env=None, controls=()):
    invocation = Invocation(["-p", *flags], env or {}, str(Path.cwd()), Settings(), state, CallLog(), float)
    transcript = Transcript()
    transcript.prompts, transcript.controls = list(prompts), list(controls)
    return Matcher(invocation, Playback("tape.jsonl", ""), transcript)


def play(state, *prompts, **options):
    """The place of the turn that answers each prompt, up to the first miss."""
    places, each = [], matcher(state, *prompts, **options)
    while len(places) < len(prompts) and (match := each.claim(len(places) + 1)):
        places.append(match.turn.place)
        each.begin_turn(match, f"prompt {len(places)}")
    return places


def test_equal_calls_are_played_in_order_and_once(state):
    write(call("a"), call("b"), call("a"))
    assert [play(state, "a") for _ in range(3)] == [["1.1"], ["3.1"], []]
    assert matcher(state, "a").times_recorded(1) == 2
    assert matcher(state, "c").times_recorded(1) == 0
    assert [match.turn.place for match in matcher(state, "a").find(1, used=True)] == ["1.1", "3.1"]


def test_an_exact_match_wins_even_if_it_is_used_up(state):
    write(call(B), call(A))
    assert [play(state, A) for _ in range(2)] == [["2.1"], []]


def test_each_turn_that_fits_is_found_once(state):
    write(call("a", "b"), call("a", "b"), call("a", "c"))
    each = matcher(state, "a", "b")
    each.begin_turn(each.claim(1), "")
    assert [match.turn.place for match in each.find(2)] == ["1.2", "2.2"]


def test_a_turn_that_another_call_took_meanwhile_is_passed_over(state, monkeypatch):
    write(call("a"), call("a"))
    slow = matcher(state, "a")
    found = list(slow.find(1))
    play(state, "a")
    monkeypatch.setattr(slow, "find", lambda number: found)
    assert slow.claim(1).turn.place == "2.1"


def test_a_spare_that_was_never_prompted_is_not_unused(state):
    write(call("a"), call(), call("b"))
    play(state, "a")
    assert unused_calls("tape.jsonl", state, Settings().name) == [3]


def test_a_call_with_no_prompt_finds_a_recording_that_is_not_the_next(state):
    write(call("a"), call(flags=["--model=a"]))
    assert matcher(state, flags=["--model=a"]).claim(0).turn.place == "2.0"


@pytest.mark.parametrize(
    ("recorded", "prompt", "options"),
    [
        (call("[REDACTED]"), "two words 1", {"env": {"MY_TOKEN": "two words 1"}}),
        (call(f"[REDACTED] {A}"), f"two words 1 {B}", {"env": {"MY_TOKEN": "two words 1"}}),
        (call("[REDACTED]"), "unrecognised", {}),
        (old_call(f"MY_TOKEN={SECRET} {A}"), f"MY_TOKEN={SECRET} {B}", {}),
    ],
)
def test_secrets(state, recorded, prompt, options):
    write(recorded)
    assert play(state, prompt, **options) == ["1.1"]


def test_a_secret_in_the_calls_configuration_is_hidden(state):
    write()
    flags = [f'--mcp-config={{"args": ["--token", "{SECRET}"]}}']
    assert matcher(state, flags=flags).hide(SECRET) == "[REDACTED]"
    Path("mcp.json").write_text(flags[0].partition("=")[2])
    assert matcher(state, flags=["--mcp-config=mcp.json"]).hide(SECRET) == "[REDACTED]"


def test_with_its_secret_hidden_an_exact_match_still_wins(state):
    write(call(f"[REDACTED] {B}"), call(f"[REDACTED] {A}"))
    assert play(state, f"{SECRET} {A}", env={"MY_TOKEN": SECRET}) == ["2.1"]


@pytest.mark.parametrize(("text", "is_loose"), [(A, [False]), (B, [True]), ("other", [])])
def test_a_pinned_file(state, text, is_loose):
    write(call("a", pins={"1": {"file": {"text": A}}}))
    Path("file").write_text(text)
    assert [match.is_loose for match in matcher(state, "a").find(1)] == is_loose


@pytest.mark.parametrize(("second", "places"), [(B, ["1.1", "1.2"]), (C, ["1.1"])])
def test_a_name_keeps_its_partner_through_a_conversation(state, second, places):
    write(call(A, A))
    assert play(state, B, second) == places


@pytest.mark.parametrize(("name", "places"), [(B, ["2.1", "2.2"]), (C, ["2.1"])])
def test_a_name_keeps_its_partner_in_each_fork(state, name, places):
    fork = {"flags": [f"--resume={D}", "--fork-session"]}
    write(call(A, flags=[f"--session-id={D}"]), *(call(word, A, follows={"0": "1.1"}, **fork) for word in "ba"))
    play(state, B, flags=[f"--session-id={D}"])
    play(state, "a", B, **fork)
    assert play(state, "b", name, **fork) == places


@pytest.mark.parametrize(("recorded", "places"), [((A, B), ["1.1", "2.2"]), (("/tmp/cats", "/tmp/dogs"), ["1.1"])])
def test_a_turn_may_follow_one_that_differs_only_in_fresh_names(state, recorded, places):
    write(call(recorded[0], "a"), call(recorded[1], "b"))
    assert play(state, recorded[0], "b") == places


def test_a_turn_after_a_rewind_follows_the_one_before_it(state):
    write(call("a", "b", "c", follows={"3": "1.1"}))
    assert play(state, "a", "b", "c", controls=[REWIND]) == ["1.1", "1.2", "1.3"]


@pytest.mark.parametrize(("make", "places"), [(old_call, ["2.1"]), (call, [])])
def test_only_an_old_cassette_knows_a_resumed_conversation_by_its_id(state, make, places):
    write(make("a", flags=[f"--session-id={A}"], session=A), make("b", flags=[f"--resume={A}"]))
    play(state, "a", flags=[f"--session-id={B}"])
    assert play(state, "b", flags=[f"--resume={B}"]) == places


def test_an_old_cassette_continues_a_conversation(state):
    write(old_call("a", session=A), old_call("b", "c", flags=["--continue"]))
    play(state, "a")
    assert play(state, "b", "c", flags=["--continue"]) == ["2.1", "2.2"]


def test_an_old_cassette_does_not_resume_the_wrong_conversation(state):
    write(old_call("a", flags=[f"--session-id={A}"], session=A), old_call("b", flags=[f"--resume={C}"]))
    play(state, "a", flags=[f"--session-id={B}"])
    assert play(state, "b", flags=[f"--resume={B}"]) == []


@pytest.mark.parametrize(("began_here", "places"), [(A, []), (C, ["2.1", "2.2"])])
def test_an_unknown_id_resumes_only_what_began_elsewhere(state, began_here, places):
    write(old_call("a", session=began_here), old_call("b", "c", flags=[f"--resume={A}"]))
    assert play(state, "b", "c", flags=[f"--resume={B}"]) == places


def test_with_no_memory_any_id_resumes(work):
    write(old_call("a", session=A), old_call("b", flags=[f"--resume={A}"]))
    assert play(State(is_lasting=False), "b", flags=[f"--resume={B}"]) == ["2.1"]


@pytest.mark.parametrize(("recorded", "prompt"), [("/tmp/cats", "/tmp/dogs"), ("read [REDACTED]", "delete a")])
def test_a_turn_that_is_only_filed_nearby_does_not_match(state, recorded, prompt):
    write(call(recorded))
    assert play(state, prompt) == []


def test_a_used_turn_is_not_found(state):
    write(call("a"))
    play(state, "a")
    assert list(matcher(state, "a").find(1)) == []


def test_a_secret_that_an_old_cassette_kept_matches_exactly(state):
    write(old_call("MY_TOKEN=[REDACTED]"), old_call(f"MY_TOKEN={SECRET}"))
    assert play(state, f"MY_TOKEN={SECRET}") == ["2.1"]


@pytest.mark.parametrize(("name", "loose_matches"), [(A, 0), (B, 1)])
def test_a_loose_match_is_logged_and_renames(state, name, loose_matches):
    write(call(A))
    each, logged = matcher(state, name), []
    each.invocation.log.loose_match = lambda: logged.append(name)
    each.begin_turn(each.claim(1), "")
    assert len(logged) == loose_matches
    assert each.renames.in_text(A) == name


def test_parallel_forks_do_not_share_their_names(state):
    fork = {"flags": [f"--resume={D}", "--fork-session"]}
    forks = (call(f"{word} {A}", A, follows={"0": "1.1"}, **fork) for word in "ab")
    write(call("start", flags=[f"--session-id={D}"]), *forks)
    play(state, "start", flags=[f"--session-id={D}"])
    both = [matcher(state, f"a {B}", B, **fork), matcher(state, f"b {C}", C, **fork)]
    for each, match in [(each, each.claim(1)) for each in both]:
        each.begin_turn(match, "")
    assert [each.claim(2).turn.place for each in both] == ["2.2", "3.2"]


def test_a_turn_from_a_like_conversation_takes_this_ones_names(state):
    write(call(A, A), call(B, "other"))
    play(state, C)
    assert play(state, D, D) == ["2.1", "1.2"]


@posix_only("on Windows, a file has no mode that shows it was generated")
def test_a_temporary_file_may_be_gone_when_its_conversation_is_resumed(work):
    first, second = call("<claude:tmp>/job-ghijkl", flags=[f"--session-id={A}"]), call("b", follows={"0": "1.1"})
    write(first, second)
    (file := work.parent / "job-UVWXYZ").touch(0o600)
    play(FolderState("state"), str(file), flags=[f"--session-id={A}"], env={"TMPDIR": str(work.parent)})
    file.unlink()
    assert play(FolderState("state"), "b", flags=[f"--resume={A}"]) == ["2.1"]


def test_resuming_a_conversation_whose_only_turn_was_rewound(state):
    write(call("a", flags=[f"--session-id={A}"]), call("b", flags=[f"--resume={A}"]))
    rewind = {**REWIND, "target_message_uuid": "prompt 1", "turn": 1}
    play(state, "a", "unrecorded", flags=[f"--session-id={A}"], controls=[rewind])
    assert play(state, "b", flags=[f"--resume={A}"]) == ["2.1"]


def test_the_wait_for_a_prompt_follows_no_turn_of_its_own_call(state):
    write(call("a"))
    each = matcher(state, "a")
    each.begin_turn(each.claim(1), "")
    assert each.questions(0)[0].before is None


def test_a_cassette_without_commits_does_not_ask_git(state, monkeypatch):
    write(call("a"))
    monkeypatch.delattr(commits, "in_prompt")
    monkeypatch.delattr(commits, "names")
    each = matcher(state, "a")
    assert len(each.questions(1)) == 1
    assert each.commit_hashes(each.claim(1).turn) == {}


def test_git_is_asked_once_about_each_prompt(state, monkeypatch):
    write(call("a", commits={}))
    asked = []
    monkeypatch.setattr(commits, "in_prompt", lambda prompt, cwd: asked.append(prompt) or {})
    monkeypatch.setattr(commits, "names", lambda header, turn, cwd: {"old": "new"})
    each = matcher(state, "a")
    for number in (0, 1, 1):
        each.questions(number)
    assert asked == ["a"]
    assert each.commit_hashes(each.claim(1).turn) == {"old": "new"}


def test_a_process_for_one_call_indexes_only_the_likely_recordings(work, monkeypatch):
    write(call("first", "second"), call(flags=["--model=a"]))
    monkeypatch.delattr(Matcher, "index")
    assert play(FolderState("state"), "first", "second") == ["1.1", "1.2"]
    assert matcher(FolderState("state"), flags=["--model=a"]).claim(0).turn.place == "2.0"


def test_a_process_for_many_calls_does_not_search_the_file_for_each(work, monkeypatch):
    write(call("a"))
    monkeypatch.delattr(Matcher, "_index_with_first_prompt")
    assert play(State(), "a") == ["1.1"]
