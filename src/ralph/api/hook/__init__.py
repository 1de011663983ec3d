"""Runs gates as Claude Code's Stop hook. There is no workspace, sandbox or ratchet here."""
