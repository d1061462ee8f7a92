"""Tells a credential from an ordinary value, by its name and its look, and finds those that a text assigns.

Patterns are compiled on first use, since most runs of the standalone fake need none.
"""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_MIN_LENGTH = 6
_MIN_DIGITS = 8

_SECRET_NAME = (
    r"(?:KEY|TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|AUTHORIZATION|COOKIE|CUSTOM_HEADERS)(?![A-Z])"
    r"|(?<![A-Z])(?:PASS|AUTH|PAT|DSN)(?![A-Z])|_PWD$"
)
_NAME_OF_SOMETHING_ELSE = (
    r"(?:PRIMARY|FOREIGN|SORT|PARTITION|CACHE|ROUTING|IDEMPOTENCY|PUBLIC)[_-]?KEY$"
    r"|[_-](?:FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|TYPE|METHOD|MODE|PREFIX|HOST|DOMAIN|ENDPOINT|PROVIDER)$"
    r"|(?:AUTH|TOKEN|AUTHORIZATION)_UR[LI]$"
)
_CREDENTIAL_NAME = (
    r"(?:PASSWORD|PASSWD|PASSPHRASE|(?<![A-Z])PASS|_PWD|SECRET)$"
    r"|(?:API|ACCESS|SECRET|PRIVATE|ENCRYPTION|SIGNING)[_-]?KEY$"
    r"|(?:ACCESS|AUTH|API|REFRESH|BOT)[_-]?TOKEN$"
)

# Letters in one case that can be pronounced. `supersecret` is no word, and neither is `qwhzkxnv`.
_WORD = r"(?!(?i:.{,13}(?:[^aeiouy]{5}|.secret|secret.|.password|password.)))(?:[A-Za-z][a-z]{,13}|[A-Z]{1,14})"
_TWO_WORDS = r"[A-Za-z][a-z]{,11}[_.: -]?[A-Za-z][a-z]{,11}"
_GENERATED = r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.~-]{16,}"
_PLACEHOLDER_START = (
    r"(?:pass(?:word|wd)?|secret|postgres|string|enabled|disabled|default|required|optional|undefined)$"
    r"|your[_ -]|example|\*+$|<.*>$|\$[a-z_]+$|\{[\w.]*\}?$|%(?:s$|\()"
)
_PLACEHOLDER_PARTS = ("changeme", "change_me", "change-me", "placeholder", "redacted", "xxxx", "${", "$(", "{{")
_EXPRESSION = r"[A-Za-z_][\w.]*[(\[].*|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+|[a-z]+(?:_[a-z]+)*_[a-z]?\d"

_NAME_ENDINGS = ("key", "token", "secret", "pass", "pwd", "credential", "auth", "cookie", "dsn", "_pat")
# Quotes may be escaped, as in JSON inside a string.
_NAME_AND_SIGN = (
    rf"(?ai:{'|'.join(_NAME_ENDINGS)})[\w-]{{0,40}}+(?P<sign>\\{{0,7}}[\"']?[ \t]{{0,40}}[:=,][ \t]{{0,40}})"
)
_VALUE = (
    r"(?P<quote>\\{0,7}[\"'])(?P<quoted>(?:\\.|[^\n\\]){1,1000}?)(?P=quote)"
    r"|(?P<bare>(?:[^\s\"'`\\]{1,64}+|[\"'](?=\w)|\\(?![nrt\"\\])){1,16}+)"
    r"(?P<line_end>[ \t]*(?:[\r\n#]|\\[rn]|\Z))?"
)
_NAME_BACKWARDS = r"[\w-]*?(?=[nrt]\\|[^\w-]|\Z)"  # it may follow an escape such as \n
_LONGEST_NAME = 80


class Assignment(NamedTuple):
    """A value that a text gives to a name, as in `.env`, YAML, JSON or code."""

    name: str
    sign: str
    value: str
    start: int
    is_quoted: bool
    ends_line: bool

    @property
    def is_variable(self) -> bool:
        return self.name.isupper()

    @property
    def is_secret(self) -> bool:
        """Whether the value is to be hidden wherever it appears."""
        if not is_secret(self.name, self.value):
            return False
        is_setting = self.is_variable and (self.sign == "=" or _is(_GENERATED, self.value))
        is_credential = _names_a_credential(self.name) and self._looks_made_up
        return (is_setting or is_credential) and self._is_literal

    @property
    def is_password(self) -> bool:
        """Whether the value is to be hidden in this place, even if it is an ordinary word anywhere else."""
        is_setting = self.is_variable or self.name.startswith("--")
        is_named_so = is_setting and _names_a_credential(self.name) and self.value.upper() not in self.name
        is_no_code = self.is_quoted or self.sign == "="
        return is_named_so and is_no_code and self._is_literal and _could_be_secret(self.value)

    @property
    def _is_literal(self) -> bool:
        is_list_of_others = "," in self.sign and not (self.name.startswith("--") and self.is_quoted)
        is_code = not self.is_quoted and (self.value[0] == "=" or _is(_EXPRESSION, self.value))
        return not (is_list_of_others or is_code or is_placeholder(self.value))

    @property
    def _looks_made_up(self) -> bool:
        """Not a label such as "Enter your password" or "too_short", nor the name of a variable or a type."""
        if self.is_quoted:
            return not (" " in self.value or _is(r"[^\W\d]{,19}", self.value))
        return (self.ends_line or self.name.startswith("--")) and _has(r"\d", self.value)


def is_secret(name: str, value: str) -> bool:
    """Whether a variable's or a header's value is to be hidden wherever it appears."""
    name = name.upper()
    if not _has(_SECRET_NAME, name) or _has(_NAME_OF_SOMETHING_ELSE, name):
        return False
    is_key_of_data = name.endswith("KEY") and not _names_a_credential(name) and _is(_TWO_WORDS, value)
    return is_distinctive(value) and not is_key_of_data


def is_distinctive(value: str) -> bool:
    """Whether hiding a value everywhere leaves ordinary text alone."""
    return _could_be_secret(value) and not _is(_WORD, value)


def is_placeholder(value: str) -> bool:
    value = value.lower()
    has_a_mark = value.endswith("...") or any(part in value for part in _PLACEHOLDER_PARTS)
    return has_a_mark or re.match(_PLACEHOLDER_START, value) is not None


def assignments(text: str) -> Iterator[Assignment]:
    """Those whose name may be a credential's."""
    lowered = text.lower()
    if not any(ending in lowered for ending in _NAME_ENDINGS):
        return
    value_at = re.compile(_VALUE).match
    for head in re.finditer(_NAME_AND_SIGN, text):
        end = head.start("sign")
        name = _credential_name_ending(text[max(end - _LONGEST_NAME, 0) : end])
        if name and (found := value_at(text, head.end())):
            group = "quoted" if found["quoted"] else "bare"
            if value := found["quoted"] or found["bare"].rstrip(".,;)"):
                ends_line = found["line_end"] is not None
                yield Assignment(name, head["sign"], value, found.start(group), group == "quoted", ends_line)


def _credential_name_ending(text: str) -> str | None:
    """The name at the end of `text`, if it is a variable's or a credential's."""
    found = re.match(_NAME_BACKWARDS, text[::-1])
    name = found[0][::-1] if found else ""
    return name if name.isupper() or _names_a_credential(name) else None


@lru_cache
def _names_a_credential(name: str) -> bool:
    return _has(_CREDENTIAL_NAME, name.upper())


def _could_be_secret(value: str) -> bool:
    """Not a switch, a small number or a file's path."""
    is_short = len(value) < (_MIN_DIGITS if value.isdecimal() else _MIN_LENGTH)
    return not (is_short or value == "[REDACTED]" or _names_a_local_file(value))


def _names_a_local_file(value: str) -> bool:
    """Windows would ask the network for `//name/`, and so give away a part of the value."""
    return re.match(r"/(?![/\\])|[A-Za-z]:[/\\]", value) is not None and os.path.exists(value)


def _is(pattern: str, text: str) -> bool:
    return re.fullmatch(pattern, text) is not None


def _has(pattern: str, text: str) -> bool:
    return re.search(pattern, text) is not None
