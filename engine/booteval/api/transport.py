"""How the client reaches a service: its address, its headers and whom it trusts."""

import os
import re
import ssl
from collections.abc import Iterable, Mapping

import httpx

from booteval.errors import InputError

DEFAULT_URL = "http://127.0.0.1:8000"

_TIMEOUT = httpx.Timeout(360, connect=10)  # a large upload is parsed before it is answered
_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_VALUE = re.compile(r"[\t -~]*")
_OWN = ("content-length", "content-type", "idempotency-key", "prefer", "transfer-encoding")


def parse_headers(lines: Iterable[str]) -> dict[str, str]:
    """Lines of `Name: value`."""
    parts = [line.partition(":") for line in lines if line.strip()]
    if not all(colon for _, colon, _ in parts):
        raise InputError("invalid_header", "Write a header as 'Name: value'.")
    return {name.strip(): value for name, _, value in parts}


def open_http(
    url: str | None, api_key: str | None, headers: Mapping[str, str], ca_file: str | os.PathLike[str] | None
) -> httpx.Client:
    """What is not given comes from the environment."""
    url = url or os.environ.get("BOOTEVAL_URL") or DEFAULT_URL
    api_key = (api_key or os.environ.get("BOOTEVAL_API_KEY", "")).strip()
    if not url.lower().startswith(("http://", "https://")):
        raise InputError(
            "invalid_url", f"The address must start with http:// or https://, as {DEFAULT_URL} does."
        )
    if not (api_key.isascii() and api_key.isprintable()):
        raise InputError("invalid_key", "The API key holds a character that no key has. Copy it again.")
    sent = _checked(parse_headers(os.environ.get("BOOTEVAL_HEADERS", "").splitlines())) | _checked(headers)
    if api_key and "authorization" in sent:
        detail = "The API key travels in the Authorization header. Give either the key or that header."
        raise InputError("invalid_header", detail)
    sent |= {"authorization": f"Bearer {api_key}"} if api_key else {}
    trust = _trust(ca_file or os.environ.get("BOOTEVAL_CA_FILE"), url)
    return httpx.Client(base_url=url, headers=sent, timeout=_TIMEOUT, verify=trust)


def _checked(headers: Mapping[str, str]) -> dict[str, str]:
    """No error quotes a value, which may be a secret."""
    for name, value in headers.items():
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise InputError("invalid_header", "A header's name is one word, such as X-Team.")
        if not (isinstance(value, str) and _VALUE.fullmatch(value.strip())):
            raise InputError("invalid_header", f"The header {name} must be one line of ASCII text.")
        if name.lower() in _OWN:
            raise InputError("invalid_header", f"The client sets {name} itself, for each call. Leave it out.")
    return {name.lower(): value.strip() for name, value in headers.items()}


def _trust(ca_file: str | os.PathLike[str] | None, url: str) -> ssl.SSLContext | bool:
    if ca_file:
        try:
            return ssl.create_default_context(cafile=os.path.expanduser(ca_file))
        except OSError as error:
            cause = "it holds no certificate as PEM" if isinstance(error, ssl.SSLError) else error.strerror
            raise InputError("invalid_ca_file", f"Cannot trust {os.fspath(ca_file)}: {cause}.") from None
    # Loading the usual authorities takes as long as several small jobs. This context trusts nobody.
    return url.lower().startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def is_untrusted(error: BaseException | None) -> bool:
    """Whether the server's certificate was refused, which no retry changes."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
