"""A mutant is one small fault in the lines asked for, and is still a program."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.judge.proof.mutants import most_telling_first, mutants_of
from ralph.judge.proof.syntax import SourceFile

SOURCES = {
    "a.py": """def ship(kg, names):
    if(kg > 2) and "é" not in names:
        raise ValueError("too heavy 🐘")
    names.append(kg * 1.5)
    return kg is None, True
""",
    "a.js": """export function ship(kg, names) {
  if (kg > 2 && "é" in names) throw new Error(`too heavy 🐘`);
  names.push((size) => size + 1);
  return kg ? { kg } : false;
}
""",
    "a.tsx": """export const Ship = (kg: number, size: 1 | 2 = 1): Node => {
  if (kg === 2) log("é🐘");
  return <b>{kg - size}</b>;
};
""",
    "a.go": """package a
func Ship(kg int) (string, error) {
	if kg > 2 && true { return "é🐘", nil }
	kg += 1
	return name(kg), nil
}
""",
    "a.rs": """fn ship(kg: u32) -> Option<u32> {
    if kg > 2 && true { log("é🐘"); }
    Some(kg * 2)
}
""",
}


def mutants(path, text, lines=None):
    return list(mutants_of(SourceFile(path, text.encode()), lines))


@given(
    st.sampled_from(sorted(SOURCES)),
    st.sets(st.integers(0, 5)),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_a_mutant_parses_and_differs_only_in_a_line_that_was_asked_for(path, lines, newline, bom):
    text = bom + SOURCES[path].replace("\n", newline)
    made = mutants(path, text, lines)
    assert len(made) == len(mutants(path, SOURCES[path], lines))
    assert made or not lines & {2}
    for mutant in made:
        pairs = zip(text.split("\n"), mutant.content.decode().split("\n"), strict=True)
        assert {n for n, (old, new) in enumerate(pairs) if old != new} == {mutant.line - 1}
        assert mutant.line - 1 in lines
        assert not SourceFile(path, mutant.content).root.find(kind="ERROR"), mutant.content
        if path == "a.py":
            compile(mutant.content, path, "exec")


@given(st.sampled_from(sorted(SOURCES)), st.integers(0, 200), st.binary(max_size=6))
def test_any_bytes_can_be_read(path, at, noise):
    data = SOURCES[path].encode()
    file = SourceFile(path, data[:at] + noise + data[at + 3 :])
    for mutant in most_telling_first(mutants_of(file), {"ship"}):
        assert str(mutant).startswith(f"{path}:")


@given(
    st.one_of(
        *(st.booleans(), st.integers(), st.text(), st.binary(), st.decimals(0, 9), st.dates()),
        *(
            st.lists(st.none()),
            st.dictionaries(st.none(), st.none()),
            st.tuples(),
            st.sets(st.none()),
        ),
    )
)
def test_a_wrong_result_keeps_its_type(value):
    (mutant,), scope = mutants("a.py", "def same(it):\n    return it\n"), {}
    exec(mutant.content, scope)
    assert scope["same"](value) != value
    assert isinstance(scope["same"](value), type(value))


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "def f(n):\n    if n > 1:\n        shutil.rmtree('cache')\n"),
        ("a.py", "def f():\n    connect('db', 5432)\n"),
        ("a.js", 'const f = () => { get("https://example.com", 1); };\n'),
        ("a.js", 'const cart = require("cart");\n'),
        ("a.py", "def f():\n    raise NotImplementedError('later')\n"),
        ("a.js", "function f(n) {\n  while (n < 3) n++;\n}\n"),
        ("a.js", "const ship = (kg) => 0;\n"),
        ("a.go", "package a\nfunc Ship(kg int) (int, error) { return 0, nil }\n"),
        ("a.rs", "fn ship(_kg: u32) -> u32 { 6 }\n"),
        ("a.ts", "type Size = 1 | 2;\n"),
        ("a.rs", "#[cfg(test)]\nmod tests {\n    fn size() -> u8 { 1 + 2 }\n}\n"),
    ],
)
def test_addresses_removals_stubs_counters_types_and_tests_are_left_alone(path, text):
    assert not mutants(path, text)


@pytest.mark.parametrize(
    ("path", "text", "negated"),
    [
        ("a.py", "size = big if heavy else small\n", ["not (heavy)"]),
        ("a.go", "package a\nfunc F() {\n\tswitch {\n\tcase heavy:\n\t}\n}\n", ["!(heavy)"]),
        ("a.go", "package a\nfunc F() {\n\tswitch size {\n\tcase big:\n\t}\n}\n", []),
    ],
)
def test_a_condition_is_negated_outside_an_if_too(path, text, negated):
    assert [mutant.replacement for mutant in mutants(path, text)] == negated


def test_mutants_start_in_what_the_tests_name_and_go_on_to_what_that_calls():
    text = "".join(
        f"def {name}(n):\n    return {value}\n"
        for name, value in (("other", "n"), ("rate", "n"), ("ship", "rate(n)"))
    )
    ordered = most_telling_first(mutants("a.py", text), {"ship"})
    assert [mutant.functions for mutant in ordered] == [["ship"], ["rate"], ["other"]]
