"""How soon the app's page is usable with 100 loops and a history of 5,000 iterations, and
its review with a branch of 500 files, one of which has 100,000 lines.

Needs Chromium and the development dependencies.
"""

import statistics
import time

from scaffolding import Figure, history, scratch_project

from support.apps import App, add_loop, button, chromium
from support.loops import DONE
from support.parts import commit, write

LOOPS, ITERATIONS, LOG_LINES, ROUNDS = 100, 5_000, 100_000, 5
FILES, LONG_LINES = 500, 100_000

SHOWN = """([selector, text]) => new Promise(function look(done) {
  const found = [...document.querySelectorAll(selector)].some((x) => x.textContent.includes(text));
  requestAnimationFrame(() => (found ? done(performance.now() / 1000) : look(done)));
})"""
SCROLL = """async (box) => {
  const frames = [];
  for (let n = 0, last = await new Promise(requestAnimationFrame); n < 120; n++) {
    box.scrollTop -= 9000;
    const now = await new Promise(requestAnimationFrame);
    frames.push((now - last) / 1000);
    last = now;
  }
  return frames.sort((a, b) => a - b)[113];
}"""


def one_round(browser, app, loop, reviewed):
    def opened(view, log=False, loop=loop):
        page = browser.new_page()
        page.add_init_script(f"localStorage.log = {str(log).lower()}")
        page.wait_for_timeout(1500)  # Chromium is still busy with the new window itself
        page.goto(f"{app.address}#/loops/{loop.id}/{view}", wait_until="commit")
        return page

    with opened("files/PRD.md") as page:
        yield "Loops, files and editor shown", page.evaluate(SHOWN, [".cm-line", "Start"]), 1
        assert page.locator(".item.loop").count() == LOOPS
        mark, start = str(time.time()), time.monotonic()
        (loop.folder / "PRD.md").write_text(f"Start {mark}")
        page.evaluate(SHOWN, [".cm-line", mark])
        yield "A change on disk shown", time.monotonic() - start, 1
    with opened("timeline") as page:
        yield "Timeline and plots shown", page.evaluate(SHOWN, [".turn", f"#{ITERATIONS}"]), 1
    with opened("tasks", log=True) as page:
        yield "End of the log shown", page.evaluate(SHOWN, [".logline", f"{LOG_LINES}.py"]), 2
        yield (
            "Scrolling it, 95th-percentile frame",
            page.get_by_label("Log lines").evaluate(SCROLL),
            0.05,
        )
    with opened("review", loop=reviewed) as page:
        shown = page.evaluate(SHOWN, [".cm-changedText", "changed"])
        yield f"Review of {FILES} files listed, and the first drawn", shown, 1
        assert page.locator(".diff").count() == FILES

        def click(control, text):
            control.scroll_into_view_if_needed()
            start = control.evaluate("(one) => (one.click(), performance.now() / 1000)")
            return page.evaluate(SHOWN, [".cm-line", text]) - start

        last, long = FILES - 2, page.get_by_role("region", name="long.py")
        in_tree = page.get_by_title(f"module_{last}.py")
        yield "Its last file opened", click(in_tree, f"call_{last}_"), 1
        long.scroll_into_view_if_needed()
        opening = click(button(long, "Show it"), "long_10(")
        yield f"Its file of {LONG_LINES:,} lines opened", opening, 1
        long.evaluate("(card) => card.scrollIntoView({block: 'end'})")
        scrolled = page.locator(".review .page").evaluate(SCROLL)
        yield "Scrolling that file, 95th-percentile frame", scrolled, 0.1


def large_branch(project):
    """A loop that changed one line in ten of every file, the long one too."""

    def source(name, lines, word):
        words = (word if n % 10 == 0 else "same" for n in range(lines))
        return "".join(f'{name}_{n}(value, "{said}")\n' for n, said in enumerate(words))

    def files(word):
        paths = {f"app/part_{n // 20:02}/module_{n}.py": f"call_{n}" for n in range(FILES - 1)}
        texts = {path: source(name, 60, word) for path, name in paths.items()}
        return texts | {"data/long.py": source("long", LONG_LINES, word)}

    commit(project.root, files("old"))
    write(project.scratch / "changed", files("changed"))
    loop = add_loop(project, "large", f'cp -r "$T/changed/." .; {DONE}')
    project.ralph("run", "large", expect=0)
    return loop


def figures():
    with scratch_project() as project:
        reviewed = large_branch(project)
        tasks = [f"Task {n}" for n in range(20)]
        loops = [add_loop(project, f"loop-{n:03}", tasks=tasks) for n in range(LOOPS - 1)]
        for loop in loops:
            history(loop, ITERATIONS if loop is loops[0] else 10)
        loop = loops[0]
        (loop.folder / "PRD.md").write_text("Start")
        loop.run_folder(1).mkdir(parents=True)
        lines = (f"  | Edit src/shop/module_{n + 1}.py\n" for n in range(LOG_LINES))
        loop.log_file(1).write_text("".join(lines))

        start = time.monotonic()
        app = App(project)
        yield Figure("The server starts", time.monotonic() - start, "s")
        times = {}
        try:
            with chromium() as browser:
                for _ in range(ROUNDS):
                    for what, seconds, limit in one_round(browser, app, loop, reviewed):
                        times.setdefault((what, limit), []).append(seconds)
        finally:
            app.end()
    for (what, limit), all in times.items():
        yield Figure(what, statistics.median(all), "s", limit, detail=f"at worst {max(all):.3f} s")
