"""A real browser for tests of the page. Use it with `from tests.render.browser import open_page`."""

import os
import shutil
from dataclasses import dataclass, field

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@dataclass
class Visit:
    """A Playwright page, with all that it asked for besides itself and all that went wrong in it."""

    page: object
    requests: list = field(default_factory=list)
    errors: list = field(default_factory=list)


@pytest.fixture
def open_page():
    """A function that opens a file and gives its Visit."""
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    if program is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"no browser on PATH: install one of {', '.join(_NAMES)}")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OFFLINE)

        def visit(path, width=1200):
            address = path.resolve().as_uri()
            seen = Visit(browser.new_page(viewport={"width": width, "height": 900}, offline=True))
            seen.page.on("request", lambda sent: sent.url == address or seen.requests.append(sent.url))
            seen.page.on("console", lambda said: said.type == "error" and seen.errors.append(said.text))
            seen.page.on("pageerror", lambda error: seen.errors.append(str(error)))
            seen.page.goto(address)
            return seen

        yield visit
        browser.close()
