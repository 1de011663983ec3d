"""Tells a broken environment from unwritten work, and proposes the settings that fix it."""
