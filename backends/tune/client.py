"""Calls to Tune Studio: deadlines, retries of reads, and keeping the key where it belongs."""

from __future__ import annotations

import ipaddress
import json
import os
import re
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from msgspec import Struct

from ftsweep import debug, threads
from ftsweep.backends.hosted.json_fields import brief
from ftsweep.errors import BackendError, InputError, Problem

if TYPE_CHECKING:
    import requests

DEFAULT_URL = "https://studio.tune.app/tune.Studio"
DEFAULT_TOKEN_ENV = "TUNEAPI_TOKEN"
ORGANIZATION_ENV = "TUNEORG_ID"

_TRIES = 4
_FIRST_WAIT = 0.5
_LONGEST_PAUSE = 3600  # in case a clock is wrong


class Account(Struct, frozen=True):
    """The service's URL, the organization, and the variable that has the key. Never the key."""

    url: str
    organization: str
    token_env: str

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Account:
        return cls(
            str(settings.get("url") or DEFAULT_URL).strip().rstrip("/"),
            str(settings.get("organization") or os.environ.get(ORGANIZATION_ENV, "")),
            str(settings.get("token_env") or DEFAULT_TOKEN_ENV),
        )

    @property
    def loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return host == "localhost" or ipaddress.ip_address(host).is_loopback
        except ValueError:
            return False

    def check(self) -> None:
        """Raise InputError unless a key can safely be looked up and sent to this URL."""
        if not re.fullmatch(r"[A-Za-z_]\w*", self.token_env, re.ASCII):
            remedy = f"Write a name such as {DEFAULT_TOKEN_ENV}, and export the key under it."
            message = "This is not the name of an environment variable."
            raise InputError(Problem(message, remedy, field="backend.token_env"))
        # URL parsers disagree about which part is the host when there is an `@` or a backslash.
        plain = r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[\w./~%-]*)?"
        try:
            valid = re.fullmatch(plain, self.url, re.ASCII | re.I) and urlsplit(self.url).port != 0
        except ValueError:
            valid = False
        if not valid:
            remedy = f"Write it like {DEFAULT_URL}, with no user name, password or query."
            raise InputError(Problem("This is not a plain https URL.", remedy, field="backend.url"))
        if urlsplit(self.url).scheme == "http" and not self.loopback:
            message = f"{self.url} would carry the API key unencrypted."
            remedy = "Use https. Plain http is for loopback addresses only."
            raise InputError(Problem(message, remedy, field="backend.url"))


class CallError(BackendError):
    """A failed call. `status` is None if no answer came, and `sent` False if nothing went out."""

    def __init__(
        self,
        message: str,
        remedy: str = "",
        *,
        status: int | None = None,
        sent: bool = True,
        from_service: bool = False,
        wait: float = 0,
    ) -> None:
        super().__init__(Problem(message, remedy))
        self.status, self.sent, self.wait = status, sent, wait
        self.from_service = from_service  # the body was the service's JSON, not a proxy's page

    @property
    def not_found(self) -> bool:
        return self.status == 404 and self.from_service

    @property
    def transient(self) -> bool:
        return self.status is None or self.status in (200, 408, 429) or self.status >= 500


class Client:
    """One account's calls. Raises BackendError at once if the account cannot be used."""

    def __init__(
        self, account: Account, env: Mapping[str, str], deadline: float, pauses: dict[str, float]
    ) -> None:
        """`pauses` is shared between clients: by URL, until when the service asked for quiet."""
        try:
            account.check()
        except InputError as error:
            raise BackendError(*error.problems) from None
        self.account, self._deadline, self._pauses = account, deadline, pauses
        self._key = env.get(account.token_env, "").strip()
        if not re.fullmatch(r"[!-~]+", self._key):
            fault = "holds characters that no API key has" if self._key else "is not set"
            remedy = "Export your Tune Studio API key under that name."
            raise BackendError(
                Problem(f"{account.token_env} {fault}.", remedy, field="backend.token_env")
            )
        if not account.organization:
            remedy = f"Set it in your profile, or export {ORGANIZATION_ENV}."
            raise BackendError(
                Problem("No organization is given.", remedy, field="backend.organization")
            )

    def redact(self, text: str) -> str:
        """`text` without the key, which a service or a job may echo."""
        # A key of a few letters is a dummy, and replacing it would garble ordinary words.
        return text.replace(self._key, "[key]") if len(self._key) > 7 else text

    def read(self, method: str, **fields: Any) -> dict[str, Any]:
        """A call that is safe to repeat, tried again with back-off until the deadline."""
        end = time.monotonic() + self._deadline
        tries = 0
        while True:
            try:
                return self.call(method, fields, end - time.monotonic())
            except CallError as error:
                wait = max(error.wait, min(_FIRST_WAIT, self._deadline / 20) * 2**tries)
                tries += 1
                if not error.transient or tries == _TRIES or time.monotonic() + wait >= end:
                    raise
                debug.swallowed(error)
                time.sleep(wait)

    def call(
        self, method: str, fields: Mapping[str, Any], limit: float | None = None
    ) -> dict[str, Any]:
        """Send one request, and never repeat it. While a `Retry-After` lasts, none is sent."""
        pause = self._pauses.get(self.account.url, 0) - time.monotonic()
        if pause > 0:
            message = f"Tune Studio asked for a pause, of which {pause:.0f} s remain."
            raise CallError(message, status=429, sent=False, wait=pause)
        body = {"auth": {"organization": self.account.organization}, **fields}
        limit = max(0.01, self._deadline if limit is None else limit)
        debug.log("POST %s/%s", self.account.url, method)
        # requests times each socket read alone, so a trickling answer would never time out.
        future = threads.start(lambda: self._post(method, body, limit))
        try:
            response = future.result(limit + 0.5)
        except TimeoutError:
            debug.log("%s: no answer in %.0f s", method, limit)
            raise CallError(f"Tune Studio did not answer {method} in {limit:.0f} s.") from None
        debug.log("%s: HTTP %s in %s", method, response.status_code, response.elapsed)
        return self._decode(method, response)

    def _post(self, method: str, body: Any, limit: float) -> requests.Response:
        import requests

        try:
            with requests.Session() as session:
                session.trust_env = not self.account.loopback  # a proxy would see plain HTTP
                return session.post(
                    f"{self.account.url}/{method}",
                    json=body,
                    headers={"x-tune-key": self._key},
                    timeout=limit,
                    allow_redirects=False,
                )
        except Exception as error:
            raise self._unanswered(method, error, limit) from None

    def _unanswered(self, method: str, error: Exception, limit: float) -> CallError:
        """The error for a request with no answer, which says whether it can have gone out."""
        from ssl import SSLCertVerificationError

        from requests import ReadTimeout
        from urllib3.exceptions import ConnectTimeoutError, ProxyError

        chain: list[BaseException] = [error]
        while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
            chain.append(cause)
        reason = brief(self.redact(str(chain[-1])))
        debug.log("%s: no answer: %s", method, reason)
        before_sending = (ConnectTimeoutError, ProxyError, SSLCertVerificationError)
        if any(isinstance(link, before_sending) for link in chain):
            message = f"Cannot reach Tune Studio at {self.account.url}: {reason}"
            return CallError(message, "Check backend.url and the network.", sent=False)
        if isinstance(error, ReadTimeout):
            return CallError(f"Tune Studio did not answer {method} in {limit:.0f} s.")
        return CallError(f"Tune Studio's answer to {method} was lost: {reason}")

    def _decode(self, method: str, response: requests.Response) -> dict[str, Any]:
        """The JSON of a good answer. Any other raises CallError."""
        status = response.status_code
        text = self.redact(response.content.decode("utf-8-sig", "replace"))
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            body = None
        if status == 200 and isinstance(body, dict):
            return body
        if wait := _retry_after(response.headers.get("Retry-After", "")):
            self._pauses[self.account.url] = time.monotonic() + wait
        remedy = ""
        if 300 <= status < 400:
            words = f"a redirect to {self.redact(response.headers.get('Location', 'nowhere'))}"
            remedy = "The key follows no redirect. If you trust that address, make it backend.url."
        elif isinstance(body, dict):
            words = self.redact(": ".join(str(body[k]) for k in ("code", "message") if k in body))
        else:
            title = re.search(r"<title>([^<]*)", text, re.I)
            words = f"a page that is not JSON ({title[1] if title else text[:80] or 'empty'})"
            remedy = "Check backend.url. The service may be down."
        if status == 401:
            remedy = f"Check the key in {self.account.token_env}."
        elif status == 403:
            remedy = "Check backend.organization, and that the key belongs to it."
        message = brief(f"Tune Studio answered {method} with HTTP {status}: {words or 'no reason'}")
        raise CallError(
            message, remedy, status=status, from_service=isinstance(body, dict), wait=wait
        )


def _retry_after(header: str) -> float:
    """The seconds of quiet that a `Retry-After` header asks for; 0 if it is absent or invalid."""
    from urllib3 import Retry
    from urllib3.exceptions import InvalidHeader

    if header:
        with debug.ignoring(InvalidHeader, ValueError, OverflowError):
            return min(Retry().parse_retry_after(header), _LONGEST_PAUSE)
    return 0
