"""Rules for addresses and credentials, shared by every client."""

import ipaddress
import os
import re
from urllib.parse import urlsplit

from pydantic import SecretStr

from ranpilot.errors import InputError


def check_url(url: str) -> str:
    """Return an http(s) base URL without a trailing slash. An error never quotes the URL, as it may hold a secret."""
    try:
        parts = urlsplit(url.strip())
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web:
        raise ValueError("must look like http://HOST:PORT/PATH or https://HOST/PATH")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("must not hold credentials, a query or a fragment; name a variable for the key instead")
    return parts.geturl().rstrip("/")


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_key_variable(name: str, namespaces: tuple[str, ...]) -> str:
    if not (name.startswith(namespaces) and re.fullmatch(r"[A-Z0-9_]+", name)):
        raise ValueError(f"must be the name of a variable that starts with {' or '.join(namespaces)}, not the key")
    return name


def key_from_environment(name: str) -> SecretStr:
    value = os.environ.get(name, "").strip()
    if not value:
        raise InputError(f"the variable {name} is not set; export it with the key as its value")
    return SecretStr(value)


def check_key_route(key: SecretStr | None, url: str) -> None:
    if key is None:
        return
    if not re.fullmatch(r"[!-~]+", key.get_secret_value()):
        raise InputError("the key holds spaces or characters that a header cannot carry; copy it again")
    if not url.startswith("https://") and not is_loopback(url):
        raise InputError(f"a key would travel unencrypted to {url}; use https, or a tunnel on loopback")


def redact(text: str, key: SecretStr | None) -> str:
    """Remove a key from text, also where JSON or URL escapes hide some of its characters."""
    if key is None:
        return text
    spellings = (
        rf"(?:\\{{0,7}}{re.escape(char)}|(?i:\\{{1,4}}u{ord(char):04x}|%{ord(char):02x}))"
        for char in key.get_secret_value()
    )
    return re.sub("".join(spellings), "[redacted]", text)
