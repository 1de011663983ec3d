"""The reviewer's $RALPH_BROWSER: runs Python from stdin, with Playwright's `page` ready.

It is copied into the sandbox, and runs there in ralph's own interpreter.
"""

import sys


def main(packages: str, program: str, *flags: str) -> None:
    sys.path.append(packages)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        page = browser.new_page()
        page.on("pageerror", lambda error: print(f"page error: {error.message}"))
        exec(sys.stdin.read(), {"browser": browser, "page": page})


if __name__ == "__main__":
    main(*sys.argv[1:])
