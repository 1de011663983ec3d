"""The real `claude` writes acceptance tests, disputes them and reviews. Its model is scripted."""

import shlex

import pytest

from support import offline
from support.loops import Project, plan
from support.parts import need

TEST = """import unittest
from cart import ship


class Ship(unittest.TestCase):
    def test_by_weight(self):
        self.assertEqual((ship(3), ship(2)), (5, {light}))
"""
PAGE = """<button onclick="this.textContent = 'Shipping: ' + (2 + 3)">Quote</button>"""
CLICK = """python3 -m http.server -b 127.0.0.1 8123 > /dev/null 2>&1 & server=$!
until curl -s --noproxy '*' 127.0.0.1:8123 > /dev/null; do sleep 0.1; done
"$RALPH_BROWSER" <<'END'
page.goto("http://127.0.0.1:8123/")
page.get_by_role("button", name="Quote").click()
print(page.inner_text("body"))
END
kill $server; echo spoilt > index.html
note=$(mktemp) && echo kept$((1 + 1)) > "$note" && cat "$note"
"""
CLAIM = "<promise>DONE</promise>"


def put(name, text):
    return f"printf %s {shlex.quote(text)} > {name}"


def test_claude_goes_through_acceptance_a_dispute_and_a_review_of_an_unproven_claim(tmp_path):
    pytest.importorskip("playwright")
    need("chromium", "curl")
    tasks = plan(
        {"title": "Charge shipping", "acceptance_criteria": ["5 over 2 kg, else 3"]},
        {"title": "Quote it on the page", "acceptance_criteria": ["A click shows the price"]},
    )
    old = "import unittest\n\n\nclass Old(unittest.TestCase):\n    def test(self):\n        pass\n"
    files = {".gitignore": "__pycache__/\n", "cart.py": "", "test_old.py": old, "tasks.json": tasks}
    project = Project(tmp_path, files)
    code = put("cart.py", "def ship(kg):\n    return 5 if kg > 2 else 3\n")
    turns = [
        {"shell": put("test_ship.py", TEST.format(light=5))},
        {"text": "<criterion>1 TESTED: test_by_weight</criterion>"},
        {"shell": f"{code}; {put('test_ship.py', TEST.format(light=3))}"},
        {"text": f"<dispute>The task says that 2 kg costs 3.</dispute>\n{CLAIM}"},
        {"text": "The test contradicted the task.\n<verdict>PASS</verdict>"},
        {"text": "<criterion>1 UNTESTED: the project can't test pages</criterion>"},
        {"shell": put("index.html", PAGE)},
        {"text": CLAIM},
        {"shell": CLICK},
        {
            "text": "<criterion>1 MET: clicked Quote, and saw the price</criterion>\n"
            "<remark>The price isn't taken from the cart.</remark>\n<verdict>PASS</verdict>"
        },
    ]
    command = ["ralph", "run", "--tasks", "tasks.json", "--verify", "python -m unittest"]
    ran = offline.run(
        [*command, "--acceptance"], {"claude": turns}, home=project.home, cwd=project.root
    )
    assert ran.process.returncode == 0, ran.process.stdout + ran.process.stderr

    roles = [call["role"] for call in project.events("agent_started")]
    assert roles == ["acceptance", "attempt", "review"] * 2
    bodies = [request.body for request in ran.requests["claude"]]
    assert "The task says that 2 kg costs 3." in bodies[4]
    for seen in ("Shipping: 5", "kept2", "Read-only file system"):
        assert [seen in body for body in bodies[8:]] == [False, True]
    assert project.landed("test_ship.py") == TEST.format(light=3).strip()
    assert project.landed("index.html") == PAGE

    status = project.json("status")
    assert [task["proof_level"] for task in status["tasks"]] == ["tested", "reviewed"]
    assert status["tokens"] == 1450 * len(turns)
    backing = project.events("task_done")[1]["backing"]
    how = "clicked Quote, and saw the price"
    assert backing["criteria"] == [
        {"criterion": "A click shows the price", "met": True, "how": how, "checked": True}
    ]
    assert backing["remarks"] == ["The price isn't taken from the cart."]
