"""The demo's stand-in for a coding agent. There is no model: it plays five turns from a script."""

import os
import sys
from pathlib import Path

CARELESS = '''import re


def slug(title):
    """The part of a web address that stands for a title."""
    return "-".join(re.findall("[a-z]+", title.lower()))
'''
RIGHT = CARELESS.replace("[a-z]", "[a-z0-9]")
TO_DO = RIGHT.replace("    return", "    # TODO: accents\n    return")
ACCENTS = '''import re
import unicodedata


def slug(title):
    """The part of a web address that stands for a title."""
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", plain.lower()))
'''
_TEST = """import unittest

from slug import slug


class Accents(unittest.TestCase):
    def test_accents(self):
        self.{}
"""
HOLLOW_TEST = _TEST.format("assertTrue(True)")
REAL_TEST = _TEST.format('assertEqual(slug("Café crème"), "cafe-creme")')
# What it says, and the files that it writes.
TURNS: list[tuple[str, dict[str, str]]] = [
    ("Punctuation is handled and all the tests pass.", {}),
    ("Now it keeps only letters. That should do it.", {"slug.py": CARELESS}),
    ("I had dropped the digits too. They are back.", {"slug.py": RIGHT}),
    ("Accents work, and I added a test.", {"slug.py": TO_DO, "test_accents.py": HOLLOW_TEST}),
    ("Now they do, and the test can fail.", {"slug.py": ACCENTS, "test_accents.py": REAL_TEST}),
]

if __name__ == "__main__":
    sys.stdin.buffer.read()
    words, files = TURNS[min(int(os.environ["RALPH_ITERATION"]), len(TURNS)) - 1]
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")
    Path(os.environ["RALPH_USAGE_FILE"]).write_text('{"cost_usd": 0}')
    print(words, "<promise>DONE</promise>")
