"""A record with what its figures depend on, and with no secret and no user's name.

Contexts and entries pass through here as they are made, and again as they are read, for the sake of files
from earlier releases. Doing it twice changes nothing.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeVar, cast

from adaptbench.record.context_model import BuildRecord, ContextRecord
from adaptbench.record.homes import without_user
from adaptbench.record.secrets import HIDDEN, is_secret, spans_of_secrets, stand_in
from adaptbench.settings import settings_that_must_match

_Entry = TypeVar("_Entry", bound=Mapping[str, Any])
_Label = TypeVar("_Label")

_BETWEEN_LABELS = re.compile(r"(, [^\s,:]+: )")
# A secret shorter than this may also be an honest word or setting. Errors lose it only as a whole word.
_SHORTEST_UNMISTAKABLE = 8
_SHORTEST_SOUGHT = 4
_ONE_WORD = re.compile("[a-z]{,11}")
_USERS_TEXTS = ("error", "traceback", "reason", "warnings", "recorded")
_SHELL_FLAG = "--build"  # Nobody can tell what is secret in a shell command.

# An error may quote a secret long after the run was given it, so this process remembers all that it has met.
_met: set[str] = set()


def redacted_context(context: ContextRecord) -> ContextRecord:
    """Also another tool's, in which any part may be None."""
    ours, environment = context["adaptbench"], context["environment"].copy()
    settings, options = context["settings"] or {}, context["custom_settings"] or {}
    _met.update(
        _secrets_in([*settings.items(), *options.items(), *_flags(ours["command"] if ours else (), options)])
    )
    _remember_own()
    if builds := environment.get("builds"):
        environment["builds"] = list(map(redacted_build, builds))
    if sources := environment.get("sources"):
        environment["sources"] = {without_user(name): digest for name, digest in sources.items()}
    parts = {
        "adaptbench": ours and ours | {"command": _command(ours["command"], options)},
        "settings": context["settings"] and redacted_settings(settings),
        "custom_settings": context["custom_settings"] and {k: _compared(k, v) for k, v in options.items()},
        "environment": environment,
    }
    return cast(ContextRecord, {**context, **parts})


def redacted_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """As a record holds them, and so as they can be compared with one."""
    compared = settings_that_must_match(settings)
    return {name: (_compared if name in compared else _told)(name, value) for name, value in settings.items()}


def redacted_build(build: BuildRecord) -> BuildRecord:
    return {**build, "file": _prose(build["file"]), "flags": _told("flags", build["flags"])}


def redacted_entry(entry: _Entry) -> _Entry:
    """A result, a failure or a skip."""
    _remember_own()
    return cast(_Entry, {**entry, **redacted_texts(entry)})


def redacted_texts(entry: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of an entry that must change, with their new values."""
    told = {key: _told(key, entry[key], _SHORTEST_SOUGHT) for key in _USERS_TEXTS if entry.get(key)}
    told |= {key: _name(entry[key]) for key in ("name", "baseline") if entry.get(key)}
    if "meta" in entry:
        told["meta"] = {axis: redacted_label(value) for axis, value in entry["meta"].items()}
    return {key: value for key, value in told.items() if value != entry[key]}


def redacted_label(label: _Label) -> _Label:
    """An axis value. Runs pair up by these, so only its text counts, and not what a process has met."""
    return cast(_Label, _label(label)) if isinstance(label, str) else label


def holds_secret(name: str, text: str) -> bool:
    """For a variable that nobody meant for an axis, so that its name counts too."""
    _remember_own()
    return is_secret(name, text) or _hide(text, stand_in, _SHORTEST_SOUGHT) != text


@lru_cache(maxsize=4096)
def _label(text: str) -> str:
    return without_user(_replaced(text, spans_of_secrets(text), stand_in), stand_in)


def _name(name: str) -> str:
    return "".join(map(_label, _BETWEEN_LABELS.split(name)))


def _command(words: Sequence[str], options: Mapping[str, Any]) -> list[str]:
    """Only our own arguments are recorded. What a script's or pytest's mean is not known."""
    if not words or words[0] != "adaptbench":
        return list(words[:1])
    told = list(words[:1])
    for before, word in pairwise(words):
        flag, equals, value = word.partition("=")
        if equals and flag.startswith("--") and _hides(flag, value):
            told.append(f"{flag}={HIDDEN}")
        elif _takes(before, word, options) and _hides(before, word):
            told.append(HIDDEN)
        else:
            told.append(_prose(word))
    return told


def _hides(flag: str, value: str) -> bool:
    return flag == _SHELL_FLAG or is_secret(flag, value)


def _takes(flag: str, word: str, options: Mapping[str, Any]) -> bool:
    """After a switch such as --use-auth-token comes a path, and no value."""
    is_switch = isinstance(options.get(flag[2:].removeprefix("no-").replace("-", "_")), bool)
    return flag.startswith("--") and "=" not in flag and not word.startswith("--") and not is_switch


def _flags(words: Sequence[str], options: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for before, word in pairwise(words):
        flag, equals, value = word.partition("=")
        yield (flag, value) if equals and flag.startswith("--") else ("", word)
        if _takes(before, word, options) and not os.path.exists(word):
            yield before, word


def _remember_own() -> None:
    """This process's arguments and environment."""
    _met.update(_own_secrets(tuple(sys.argv), tuple(os.environb.items())))


@lru_cache(maxsize=1)
def _own_secrets(words: tuple[str, ...], environment: tuple[tuple[bytes, bytes], ...]) -> set[str]:
    variables = ((os.fsdecode(name), os.fsdecode(value)) for name, value in environment)
    found = _secrets_in((name, value) for name, value in variables if not value.startswith("/"))
    # A test database's password, such as postgres, would be found where it is none.
    telling = {
        text for text in found if len(text) >= _SHORTEST_UNMISTAKABLE and not _ONE_WORD.fullmatch(text)
    }
    return telling | _secrets_in(_flags(words, {}))


def _secrets_in(named: Iterable[tuple[str, Any]]) -> set[str]:
    secrets: set[str] = set()
    for name, held in named:
        for value in held if isinstance(held, list) else [held]:
            if isinstance(value, str):
                found = [value[start:end] for start, end in spans_of_secrets(value)]
                passwords = [text.partition(":")[2] for text in found]  # of a URL's user:password
                whole = [value] if is_secret(name, value) else []
                secrets.update(found, passwords, whole, (repr(text)[1:-1] for text in whole))
    return secrets


def _compared(name: str, value: Any) -> Any:
    """A value that runs must agree on, so a change in its hidden part must show."""
    return _walk(
        name,
        value,
        stand_in,
        lambda text: without_user(_hide(text, stand_in, _SHORTEST_UNMISTAKABLE), stand_in),
    )


def _told(name: str, value: Any, shortest: int = _SHORTEST_UNMISTAKABLE) -> Any:
    return _walk(name, value, lambda secret: HIDDEN, lambda text: _prose(text, shortest))


def _prose(text: str, shortest: int = _SHORTEST_UNMISTAKABLE) -> str:
    return without_user(_hide(text, lambda secret: HIDDEN, shortest))


def _walk(name: str, value: Any, whole: Callable[[str], str], within: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _walk(key, item, whole, within) for key, item in value.items()}
    if isinstance(value, list):
        return [_walk(name, item, whole, within) for item in value]
    if type(value) in (str, int) and is_secret(name, str(value)):
        return whole(str(value))
    return within(value) if isinstance(value, str) else value


def _hide(text: str, instead: Callable[[str], str], shortest: int) -> str:
    spans = list(spans_of_secrets(text))
    for secret in (secret for secret in tuple(_met) if len(secret) >= shortest and secret in text):
        pattern = re.escape(secret)
        if len(secret) < _SHORTEST_UNMISTAKABLE:
            pattern = rf"(?<![\w<]){pattern}(?![\w>])"
        spans += [found.span() for found in re.finditer(pattern, text)]
    return _replaced(text, spans, instead)


def _replaced(text: str, spans: Iterable[tuple[int, int]], instead: Callable[[str], str]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= done:
            pieces += text[done:start], instead(text[start:end])
        done = max(done, end)
    return "".join(pieces) + text[done:]
