"""The runner's own HTTP requests."""

import ipaddress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    import httpx


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def client_for(url: str, seconds: float) -> "httpx.Client":
    """An HTTP client that follows no redirect, and uses no proxy for a local address."""
    import httpx

    local = is_loopback(url)
    return httpx.Client(
        timeout=seconds,
        headers={"User-Agent": "ralph"},
        mounts={"all://": None, "http://": None, "https://": None} if local else None,
    )
