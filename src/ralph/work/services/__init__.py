"""Databases and other servers, which each attempt, review and gate gets empty and to itself."""
