"""Which variables hold secrets, and so must never be written down."""

from __future__ import annotations

import re

_NAME = re.compile(
    r"(^|_)(SECRETS?|PASSWORD|PASSWD|PASSPHRASE|API_?KEY|ACCESS_KEY|PRIVATE_KEY)(_|$)"
    r"|(TOKEN|PASSWORD|SECRET|APIKEY)$|(^|_)(KEY|PASS|PAT|JWT|AUTH|CREDENTIALS?|COOKIE)$|_PWD$"
    r"|(^|_)(TOKEN|KEY)_\d+$"
)
_PLACE = re.compile(r"_(FILE|PATH|DIR)$")
_URL_WITH_PASSWORD = re.compile(r"://[^/\s:@]*:[^/\s@]+@")


def is_secret(name: str, value: str = "") -> bool:
    """True if the name marks a secret, or the value is a URL with a password in it."""
    upper = name.upper()
    if _NAME.search(upper) and not _PLACE.search(upper):
        return True
    return bool(_URL_WITH_PASSWORD.search(value))
