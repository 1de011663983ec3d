"""Finds out whether a candidate passes only because it changed the tests or their settings."""
