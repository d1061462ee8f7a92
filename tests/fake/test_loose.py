"""Which texts may stand for one another."""

import pytest
from helpers import posix_only

from fake_claude.cassette.loose import Loose, paired
from fake_claude.errors import FakeError

A, B, C = (f"{digit * 8}-aaaa-4aaa-8aaa-{digit * 12}" for digit in "123")
PYTEST = "<claude:pytest-tmp>/"


@pytest.mark.parametrize(
    ("recorded", "actual"),
    [
        (None, None),
        (A, B),
        (f"{A} /tmp/fixed.txt", f"{B} /tmp/fixed.txt"),
        ("/tmp/tmpabcdefgh.txt", "/tmp/tmp1234efgh.txt"),
        ("/tmp/tmpabcdefgh", "/tmp/tmp1bcd2f34"),
        ("/tmp/claude-lib-0123456789abcdef", "/tmp/claude-lib-abc_efgh"),
        ("/tmp/job_1234abcd.txt", "/tmp/job_56781234.txt"),
        ("/tmp/20240101_1234abcd", "/tmp/20240101_5678abcd"),
        (f"{PYTEST}test_a0", f"{PYTEST}test_b1"),
        ("/tmp/pytest-of-a/pytest-1/test_a0", "/tmp/pytest-of-b/pytest-2/test_a1"),
        ("/tmp/pytest-of-a/pytest-1/data", "/tmp/pytest-of-b/pytest-2/data"),
        ("key [REDACTED] here", "key abc here"),
        ("at 10:15", "at 11:30"),
    ],
)
def test_texts_that_agree(recorded, actual):
    assert Loose([r"\d\d:\d\d"]).agree(recorded, actual)


@pytest.mark.parametrize(
    ("recorded", "actual"),
    [
        (None, ""),
        ("", None),
        (f"read {A}", f"delete {B}"),
        (f"{A} {A}", f"{B} {C}"),
        (f"{A} {B}", f"{C} {C}"),
        ("/tmp/sales_20240101.csv", "/tmp/sales_20190101.csv"),
        ("/tmp/job_1234abcd", "/tmp/job_1234abcd5678"),
        ("/tmp/job_1234abcd", "/tmp/log_5678abcd"),
        ("/tmp/tmpabcdefgh.txt", "/tmp/tmp1234efgh.csv"),
        ("/tmp/tmpabcdefgh.a", "/tmp/tmpabcd1234.b"),
        ("/tmp/tmpabcdefgh_a", "/tmp/tmpabcd1234_b"),
        ("/tmp/tmpabcdefgh", "/tmp/tmpabcdefg1"),
        ("/tmp/claude-lib-abcdefgh", "/tmp/report"),
        ("/tmp/report", "/tmp/claude-lib-abcdefgh"),
        ("/tmp/report", "/tmp/tmpabcdefgh"),
        (f"{PYTEST}test_a0", "/tmp/report1"),
        ("/tmp/report1", f"{PYTEST}test_a0"),
        (f"{PYTEST}cats", f"{PYTEST}dogs"),
    ],
)
def test_texts_that_differ(recorded, actual):
    assert not Loose([]).agree(recorded, actual)


@posix_only("on Windows, a file has no mode that shows it was generated")
@pytest.mark.parametrize(("mode", "agrees"), [(0o600, True), (0o644, False), (None, False)])
def test_a_name_with_its_own_prefix_is_fresh_only_if_the_file_is_private(tmp_path, mode, agrees):
    if mode:
        (tmp_path / "job-UVWXYZ").touch()
        (tmp_path / "job-UVWXYZ").chmod(mode)
    assert Loose([], [str(tmp_path)]).agree("/tmp/job-ghiXYZ", "/tmp/job-UVWXYZ") is agrees


def test_one_more_flag_is_a_difference():
    assert not Loose([]).are_alike({"prompt 1": "a", "--model": "b"}, {"prompt 1": "a"})


def test_lists_of_unequal_length_give_no_pairs():
    assert list(paired([A], [B, C])) == []


def test_a_bad_pattern_is_named():
    with pytest.raises(FakeError, match=r"the ignore pattern '\(' is not valid"):
        Loose(["("])
