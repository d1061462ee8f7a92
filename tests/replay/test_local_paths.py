import pytest
from helpers import posix_only

from claude_replay.record.local_paths import LocalMasks


@posix_only("no folder on Windows is spelled like a route")
@pytest.mark.parametrize(
    ("text", "is_a_path"),
    [
        ("/usr", True),
        ("/usr/bin", True),
        ("/usr/.hidden", True),
        ("/usr/deleted", True),
        ("/home/me/absent", True),
        ("/usr/login", False),
        ("GET /usr", False),
        ("GET /usr/bin", False),
    ],
)
def test_a_route_is_no_path(text, is_a_path):
    masks = LocalMasks("/usr", {"HOME": "/home/me"}, {})
    masks.known_paths = {"/usr/deleted"}
    assert ("<claude:" in masks.hide_paths(text)) is is_a_path
