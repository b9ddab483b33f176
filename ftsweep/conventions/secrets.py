"""Which variables and values are secrets, and so must never be written down."""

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
# Narrower than _NAME, since parameters such as pad_token and text_key are no credentials.
_PARAMETER = re.compile(r"(^|_)(hub|hf|auth|access|api|wandb)_?(token|key)$|^token$|passw|secret")
_KEY_WORD = re.compile(r"(?<![A-Z])KEY(?![A-Z])")
_COLUMN = re.compile(r"[a-z]{1,15}\d?([_.][a-z]{1,15}\d?){0,3}")  # text, input_ids, sentence1
_QUANTITY = re.compile(r"(?i:true|false|null)|-?\d{1,6}(\.\d+)?")
_ASSIGNMENT = re.compile(r"""(?:--([\w-]+)[= ]|(?<![\w-])(\w+)=)['"]?([^\s'"]+)""")


def is_secret(name: str, value: str = "") -> bool:
    """Whether a variable that we found in a shell may be a secret, by its name or its value.

    It errs towards yes, since a variable that is not stored still reaches the job. For what the
    user wrote in a preset or a change, ask `holds_secret`.
    """
    upper = name.upper()
    return bool((_NAME.search(upper) and not _ABOUT_ONE.search(upper)) or _VALUE.search(value))


def holds_secret(key: str, text: str) -> bool:
    """Whether a preset key, such as `env.HF_TOKEN` or `hub_token`, is given a secret.

    The preview warns where this is true, and a resubmit refuses.
    """
    if _VALUE.search(text):
        return True
    section, _, name = key.partition(".")
    if section == "backend":  # these name secrets that the service keeps
        return False
    if section == "run":
        pairs = [(flag or variable, value) for flag, variable, value in _ASSIGNMENT.findall(text)]
        return any(_is_credential(name, value) for name, value in pairs)
    if section == "env":
        return _is_credential(name.upper(), text)
    return _is_credential(key, text)


def _is_credential(key: str, value: str) -> bool:
    name = key.rpartition(".")[2].replace("-", "_")
    value = value.strip().strip("\"'")
    if not value or value.startswith(("$", "/")):  # it only says where the secret is
        return False
    if _QUANTITY.fullmatch(value):
        return bool(re.search(r"passw(or)?d$", name.lower())) and value[-1].isdigit()
    if _PARAMETER.search(name.lower()):
        return not _ABOUT_ONE.search(name)
    if not (name.isupper() and is_secret(name)):
        return False
    # KEY alone is weak evidence: in TEXT_KEY=text it names a column.
    return is_secret(_KEY_WORD.sub("", name)) or not _COLUMN.fullmatch(value)
