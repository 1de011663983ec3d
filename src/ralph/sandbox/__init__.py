"""Confine the commands that run what an agent wrote."""

from ralph.sandbox.choice import open_sandbox
from ralph.sandbox.hosts import check_host
from ralph.sandbox.interface import Access, Confined, Sandbox

__all__ = ["Access", "Confined", "Sandbox", "check_host", "open_sandbox"]
