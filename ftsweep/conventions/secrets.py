"""Which variables hold secrets, and so must never be written down."""

from __future__ import annotations

import re

_NAME = re.compile(
    r"(^|_)(SECRETS?|PASSWORD|PASSWD|PASSPHRASE|APIKEY|TOKEN|KEY)(_|$)"
    r"|(TOKEN|PASSWORD|SECRET|APIKEY|SSHPASS)$|(^|_)(PASS|PAT|JWT|AUTH|CREDENTIALS?|COOKIE)$|_PWD$"
)
_ABOUT_ONE = re.compile(
    r"_(FILE|PATH|DIR|LIMIT|COUNT|LENGTH|SIZE|BINDINGS)$|TOKEN_IDS?$|^(BOS|EOS|PAD)_"
)
_VALUE = re.compile(
    r"://[^/\s:@]*:[^/\s@]+@|https?://[^/\s:@]{16,}@"  # a password or token in a URL
    r"|(?<![\w/.-])(hf_[A-Za-z0-9]{30,}|sk-[\w-]{20,}|ghp_\w{30,}|AKIA[A-Z0-9]{16})\b"
)


def is_secret(name: str, value: str = "") -> bool:
    """True if the name marks a secret, or the value has the shape of a well-known one."""
    upper = name.upper()
    return bool((_NAME.search(upper) and not _ABOUT_ONE.search(upper)) or _VALUE.search(value))
