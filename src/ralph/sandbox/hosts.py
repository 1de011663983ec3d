"""Which names a rule allows, and which addresses those names may lead to."""

import ipaddress
import re
from dataclasses import dataclass
from enum import IntEnum
from urllib.parse import urlsplit

from ralph.errors import BadInput

WEB_PORTS = {"http": 80, "https": 443}
_LABEL = r"[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9_])?"
_NAME = re.compile(rf"(?:{_LABEL}\.)*(?!\d+$|0x[0-9a-f]*$){_LABEL}")
_RULE = re.compile(r"(?:\[(?P<six>[^\]]+)\]|(?P<host>[^:]+))(?::(?P<port>[0-9]{1,5}))?")


class AddressScope(IntEnum):
    """How close to this machine an address is. A rule allows addresses up to some scope."""

    PUBLIC = 0
    PRIVATE = 1
    LOOPBACK = 2
    SPECIAL = 3  # link-local, where clouds hand out credentials; multicast; unspecified


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def scope_of(host: str) -> AddressScope | None:
    """Where an address or `localhost` is. None for any other name."""
    if host == "localhost":
        return AddressScope.LOOPBACK
    if (address := _address(host)) is None:
        return None
    if address.is_loopback:
        return AddressScope.LOOPBACK
    if address.is_link_local or address.is_multicast or address.is_unspecified:
        return AddressScope.SPECIAL
    return AddressScope.PUBLIC if address.is_global else AddressScope.PRIVATE


@dataclass(frozen=True)
class Host:
    name: str  # lower case; may start with "*."
    port: int | None = None  # None: the web's two

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return name if self.port is None else f"{name}:{self.port}"

    @property
    def ports(self) -> tuple[int, ...]:
        return tuple(WEB_PORTS.values()) if self.port is None else (self.port,)

    @property
    def loopback(self) -> bool:
        return scope_of(self.name) is AddressScope.LOOPBACK

    @property
    def wildcard(self) -> bool:
        return self.name.startswith("*.")

    def allows(self, target: "Host") -> AddressScope | None:
        """Return the closest scope that `target` may resolve to, or None if it doesn't match."""
        if target.port not in self.ports:
            return None
        if self.wildcard:
            return AddressScope.PUBLIC if target.name.endswith(self.name[1:]) else None
        if target.name != self.name:
            return None
        return max(scope_of(self.name) or AddressScope.PRIVATE, AddressScope.PRIVATE)


def parse_host(text: str) -> Host | None:
    if not (match := _RULE.fullmatch(text.strip().lower())):
        return None
    port = None if match["port"] is None else int(match["port"])
    if port is not None and not 0 < port < 65536:
        return None
    name = match["six"] or match["host"].removesuffix(".")
    if "%" not in name and (address := _address(name)):
        return Host(str(address), port)
    named = not match["six"] and len(name) < 254 and _NAME.fullmatch(name.removeprefix("*."))
    return Host(name, port) if named else None


def host_of(url: str) -> Host | None:
    """The one host and port that an http or https address leads to."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    host = parse_host(parts.netloc.rpartition("@")[2])
    if host is None or host.wildcard or parts.scheme not in WEB_PORTS:
        return None
    return Host(host.name, host.port or WEB_PORTS[parts.scheme])


def rule(text: str) -> Host:
    if host := parse_host(text):
        return host
    meant = host_of(text.strip())
    fix = f"--allow {meant}" if meant else "one of example.com, *.example.com or localhost:5432"
    raise BadInput(f"--allow takes HOST or HOST:PORT, and {text!r} is neither. Write it as {fix}.")


def check_host(text: str) -> None:
    host = rule(text)
    if host.loopback and host.port is None:
        raise BadInput(f"--allow {host} needs the port to forward, as in --allow {host}:5432.")
