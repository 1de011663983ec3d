"""The built-in agents, the default first. Each is the module of that name in `agents/`.

The list is here so that `ralph --help` can show it without importing them.
"""

AGENT_NAMES = ("claude", "codex", "gemini", "opencode", "copilot", "cursor", "amp")
