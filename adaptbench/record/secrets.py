"""Which values are secrets, and what stands in their place."""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache

HIDDEN = "<hidden>"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# A name's last word says what it holds: a password_file is a path, and num_tokens is a count.
_NO_MEANING = {"value", "val", "str", "string", "b", "base", "hex", "prod", "dev", "test", "read", "write"}
_ALWAYS = re.compile(
    "(password|passwd|passphrase|secrets?|credentials?|(api|access|secret)keys?|authorization|cookie)$"
)
# Language models have tokens too.
_MODELS_TOKEN = re.compile(
    "pad|padding|eos|bos|eot|unk|mask|sep|cls|start|end|stop|per|by|first|last|next|max|min|num|n|one|single"
    "|special|image|video|audio|draft|prefix"
)
# These are secrets only after one of the owners, or with a value that looks random: a sort_key is none.
_SOMETIMES = {"key", "keys", "tokens", "pass", "pwd", "pw", "pat", "auth", "sig", "signature"}
_SERVICES = re.compile("hf|wandb|openai|anthropic|ngc|github|gitlab|aws")
_OWNERS = re.compile(
    "api|access|secret|private|license|auth|basic|ssh|signing|encryption|account|app|client|subscription"
    "|db|database|user|admin|proxy|redis|mysql|postgres|pg|" + _SERVICES.pattern
)
_RANDOM = re.compile(r"(?=.*\d.*\d)(?=.*[A-Za-z])(?=.*[A-Za-z\d%]{16})[\w%+/=.-]+")
_PLAIN = re.compile(r"[-+]?\d{1,6}(\.\d+)?|true|false|yes|no|on|off|none|null|", re.IGNORECASE)
_PIN = re.compile(r"\d{4,}")
_STAND_IN = re.compile(r"<hidden(:[0-9a-f]{4})?>")

_ISSUED = re.compile(  # by Hugging Face, GitHub, GitLab, OpenAI, NVIDIA, Slack and AWS; and a JWT
    r"(?<![\w-])(?:hf_[A-Za-z\d]{30,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|sk-[\w-]{30,}"
    r"|nvapi-[\w-]{30,}|xox[a-z]-[\w-]{20,}|A[KS]IA[A-Z\d]{16}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+)"
)
_CREDENTIALS = (
    re.compile(r"://([^\s/]+|[^\s/:@]*:(?!\d+/)[^\s@]{1,256})@"),
    re.compile(r"^([\w.-]+:[^\s/]+)@(?!sha256:)[\w.-]+(?::\d+)?$"),  # an address with no scheme
    re.compile(r"\b(?:Bearer|Basic) +(?=[\w.~+/-]*[\d=A-Z_])([\w.~+/-]{8,}=*)"),
    re.compile(r"""(?i)\bauthorization["']?: *["']?(?:[a-z]+ +)?([^\s"',]{6,})"""),
    re.compile(r"(?i);\s*pwd=([^\s;]+)"),  # in a connection string
)
_NAMED = re.compile(
    r"""(?<![\w-])(?:
        (?P<flag>--[\w-]+)(?:\ +|["'],\ (?=["']))(?!-)      # --name value, also in a printed list
      | (?P<name>[\w-]+)(?:=(?!=)|\ =\ (?=["'])|["']:\ ?(?=["']))  # name=value, and in code or JSON
      | (?P<header>[\w-]+):\ (?=\S*\d)(?=\S{8})             # but not "invalid token: ')'"
    )""",
    re.VERBOSE,
)
_VALUE = re.compile(r"""(?:\\?["'])+([^"'\\\n]+)\\?["']|([^\s"']+)""")
_IN_QUERY = re.compile(r"""([^\s"'&#]+)""")


def is_secret(name: str, value: str) -> bool:
    """Whether an option, a flag, a macro or a variable of this name holds a secret."""
    if _STAND_IN.match(value):
        return False
    before, last = _last_words(name)
    if _ALWAYS.search(last):
        return bool(_PIN.fullmatch(value)) or not _PLAIN.fullmatch(value)
    if _PLAIN.fullmatch(value):
        return False
    if last.endswith("token"):
        return not _MODELS_TOKEN.fullmatch(last.removesuffix("token") or before)
    is_login = last == "auth" and ":" in value
    return last in _SOMETIMES and bool(_OWNERS.fullmatch(before) or _RANDOM.fullmatch(value) or is_login)


@lru_cache(maxsize=64)  # A sweep's failures often share one long error.
def spans_of_secrets(text: str) -> tuple[tuple[int, int], ...]:
    """Where their shape or a name beside them gives them away."""
    return tuple(_spans(text))


def _spans(text: str) -> Iterator[tuple[int, int]]:
    yield from (found.span() for found in _ISSUED.finditer(text))
    for pattern in _CREDENTIALS:
        for found in pattern.finditer(text):
            if not _STAND_IN.search(found[1]):
                yield found.span(1)
    for named in _NAMED.finditer(text):
        in_query = text[named.start() - 1 : named.start()] in ("?", "&")
        if value := (_IN_QUERY if in_query else _VALUE).match(text, named.end()):
            group, name = value.lastindex or 0, named["flag"] or named["name"] or named["header"]
            if is_secret(name.removeprefix("-D"), value[group]):
                yield value.span(group)


@lru_cache(maxsize=256)
def stand_in(secret: str) -> str:
    """The same on every machine, so that shards and saved runs can tell whether the secret changed.

    Each guess at it costs 32 MiB and a tenth of a second, and one wrong guess in 65,536 matches too.
    """
    data = secret.encode(errors="backslashreplace")
    digest = hashlib.scrypt(data, salt=b"adaptbench", n=1 << 15, r=8, p=1, maxmem=64 << 20, dklen=2)
    return f"<hidden:{digest.hex()}>"


@lru_cache(maxsize=1024)
def _last_words(name: str) -> tuple[str, str]:
    words = ["", "", *(word.lower() for word in _WORD.findall(name.rpartition(".")[2]))]
    while words[-1] in _NO_MEANING:
        words.pop()
    if _SERVICES.fullmatch(words[-1]):  # token_hf is hf_token
        return words[-1], words[-2]
    return words[-2], words[-1]
