from ralph.suites.artifacts import FILE_LIMIT, MAX_FILES


def test_globs_and_folders_are_kept_but_never_through_links(gate, tmp_path):
    (tmp_path / "secret.log").write_text("secret")
    files = {"a/b/run.log": "1", "html/.git/x": "2", "html/.gitignore": "3", "html/a\nb": "4"}
    command = "ln -s ../secret.log link.log; ln -s .. up; mkfifo pipe.log"
    ran = gate(command, files, artifacts=["**/*.log", "html", "../*.log", "up/*.log"])
    kept = {"a/b/run.log": b"1", "html/_gitignore": b"3", "html/a_b": b"4"}
    assert ran.probe.artifacts() == kept


def test_size_and_number_are_bounded(gate):
    files = {f"out/{number}": "" for number in range(MAX_FILES + 5)}
    ran = gate("true", {**files, "big": bytes(FILE_LIMIT + 1)}, artifacts=["big", "out"])
    kept = ran.probe.artifacts()
    assert (len(kept), "big" in kept) == (MAX_FILES, False)
