import os

import pytest

from fake_claude.cassette import credentials

EVERYWHERE, HERE, NOWHERE = "hidden everywhere", "hidden in this place", "left"


def treatment(text):
    found = list(credentials.assignments(text))
    if any(each.is_secret for each in found):
        return EVERYWHERE
    return HERE if any(each.is_password for each in found) else NOWHERE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("MY_TOKEN=abc-def-ghi", EVERYWHERE),
        ("MY_TOKEN: a1b2c3d4e5f6g7h8", EVERYWHERE),
        ("MY_TOKEN: abc-def-ghi", NOWHERE),
        ("my_token=abc-def-ghi", NOWHERE),
        ("password: abc123x", EVERYWHERE),
        ("password: abc123x and more", NOWHERE),
        ("password: abc-def-ghi", NOWHERE),
        ("--password=abc123x and more", EVERYWHERE),
        ('"password": "abc-def-ghi",', EVERYWHERE),
        ('"password": "Enter it here"', NOWHERE),
        ('"password": "too_short"', NOWHERE),
        ('"--password", "abc123x"', EVERYWHERE),
        ('"password", "abc123x"', NOWHERE),
        ("--password, abc123x", NOWHERE),
        ("MY_TOKEN=settings.value", NOWHERE),
        ('MY_TOKEN="settings.value"', EVERYWHERE),
        ("MY_TOKEN==abc-def-ghi", NOWHERE),
        ("MY_TOKEN=${OTHER_1}", NOWHERE),
        ("DB_PASSWORD=window", HERE),
        ('DB_PASSWORD: "window"', HERE),
        ("--password=window", HERE),
        ("DB_PASSWORD: window", NOWHERE),
        ("password=window", NOWHERE),
        ("MY_TOKEN=window", NOWHERE),
        ("WINDOW_PASSWORD=window", NOWHERE),
        ("DB_PASSWORD=ChangeMe", NOWHERE),
        ('DB_PASSWORD="abc123..."', NOWHERE),
        ("DB_PASSWORD=yes", NOWHERE),
    ],
)
def test_assignments(text, expected):
    assert treatment(text) == expected


@pytest.mark.parametrize(("text", "values"), [("(MY_TOKEN=abc123x).", ["abc123x"]), ("MY_TOKEN=...", [])])
def test_punctuation_is_no_part_of_a_value(text, values):
    assert [each.value for each in credentials.assignments(text)] == values


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("my_token", "abc123", True),
        ("MY_TOKEN", "abc12", False),
        ("MY_TOKEN", "12345678", True),
        ("MY_TOKEN", "1234567", False),
        ("MY_TOKEN", "[REDACTED]", False),
        ("MY_TOKEN", __file__, False),
        ("MY_TOKEN", "/no/such/file", True),
        ("MY_TOKEN", "user_name", True),
        ("API_KEY", "user_name", True),
        ("GROUP_KEY", "user_name", False),
        ("GROUP_KEY", "abc123x", True),
        ("TOKEN_FILE", "abc123x", False),
        ("COLOUR", "abc123x", False),
    ],
)
def test_variables(name, value, expected):
    assert credentials.is_secret(name, value) is expected


def test_a_secret_that_happens_to_name_a_file_here_is_still_one(work):
    (work / "abc123x").touch()
    assert credentials.is_secret("MY_TOKEN", "abc123x")


@pytest.mark.parametrize("value", ["//abc123/xyz789", r"\\abc123\xyz789", r"/\abc123/xyz789"])
def test_a_secret_that_looks_like_a_share_is_not_looked_up(monkeypatch, value):
    looked_up = []
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "exists", looked_up.append)
        assert credentials.is_secret("MY_TOKEN", value)
    assert looked_up == []
