"""The judge decides whether a candidate lands. Start with `judge.py`, which lists the rules."""
