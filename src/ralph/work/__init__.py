"""Runs agents and gates in workspaces. It needs no journal or plan, so workers can do it too."""
