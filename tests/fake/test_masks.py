import pytest
from helpers import needs_links

from fake_claude.cassette.masks import Masks
from fake_claude.console import system


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("/app/a /home/me/b /var/scratch/c", "<claude:cwd>/a <claude:home>/b <claude:tmp>/c"),
        ("/apple example.com/app /app.py", "/apple example.com/app /app.py"),
        (r"a\n/app", r"a\n<claude:cwd>"),
        ("projects/-app ls -app", "projects/<claude:cwd-slug> ls -app"),
        ("in -home-me not-home-me", "in <claude:home-slug> not-home-me"),
        ("a<claude:cwd>", "a<claude:!cwd>"),
    ],
)
def test_folders_are_hidden_and_restored(text, hidden):
    masks = Masks("/app", {system.HOME: "/home/me/", "TMPDIR": "/var/scratch/"}, {})
    assert masks.hide_paths(text) == hidden
    assert masks.restore(hidden.encode()) == text.encode()


@pytest.mark.parametrize(("cwd", "hidden"), [("/tmp", "<claude:cwd> / a"), ("/", "/tmp / a")])
def test_folders_that_every_machine_has(cwd, hidden):
    assert Masks(cwd, {}, {}).hide_paths("/tmp / a") == hidden


def test_without_the_variable_the_home_is_this_processs(monkeypatch):
    monkeypatch.setenv(system.HOME, "/home/me")
    assert Masks("/app", {}, {}).hide_paths("/home/me") == "<claude:home>"


@needs_links
def test_a_linked_folder_is_hidden_by_both_names(tmp_path):
    (tmp_path / "link").symlink_to("/srv/real")
    assert Masks(f"{tmp_path}/link", {}, {}).hide_paths(f"{tmp_path}/link /srv/real") == "<claude:cwd> <claude:cwd>"


def test_an_alias():
    (masks := Masks("/app", {}, {})).alias("home", "/other/home")
    assert masks.hide_paths("/other/home -other-home") == "<claude:home> <claude:home-slug>"


def test_an_unknown_token_stays():
    assert Masks("/app", {}, {}).restore(b"<claude:other>") == b"<claude:other>"


def test_aligning_leaves_tokens_alone():
    assert Masks("/app", {}, {}).align("<claude:home> /app/a") == "<claude:home> <claude:cwd>/a"


@pytest.mark.parametrize(("cwd", "expected"), [("/app", True), ("/srv/app", False)])
def test_short_folders(cwd, expected):
    assert Masks(cwd, {system.HOME: "/home/me"}, {}).has_short_folder is expected


def test_a_slug_is_not_taken_for_a_file_in_this_folder(work):
    assert Masks("/app", {}, {}).hide_paths(f"{work}/-app") == f"{work}/<claude:cwd-slug>"
