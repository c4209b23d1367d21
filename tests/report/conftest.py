import shutil
from weakref import WeakKeyDictionary

import pytest
from playwright.sync_api import expect, sync_playwright

import etree
from tests.released_defaults import add_released_settings

CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
]
TIMEOUT_MS = 30_000
DESKTOP_VIEWPORT = {"width": 1440, "height": 900}


@pytest.fixture(scope="package")
def page():
    if not (executable_path := shutil.which("chromium")):
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable_path, args=CHROMIUM_ARGUMENTS)
        page = browser.new_page(viewport=DESKTOP_VIEWPORT, offline=True)
        page.set_default_timeout(TIMEOUT_MS)
        yield page
        browser.close()


@pytest.fixture
def check_page_errors(page):
    """Fail on a script error, a CSP violation, any other console message or a subresource request."""
    errors = []
    listeners = {
        "pageerror": lambda error: errors.append(error.stack),
        "console": lambda message: errors.append(message.text),
        "request": lambda request: request.is_navigation_request() or errors.append(request.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert not errors


@pytest.fixture(scope="package")
def rendered_reports():
    """The HTML of each result, so that tests which share a result render it once."""
    return WeakKeyDictionary()


@pytest.fixture
def open_report(page, check_page_errors, tmp_path, rendered_reports):
    """Return a function that writes the report of a result and loads it."""

    def open_report(result, fragment="", viewport=DESKTOP_VIEWPORT):
        path = tmp_path / "report.html"
        if result not in rendered_reports:
            result.report(path)
            rendered_reports[result] = path.read_bytes()
        path.write_bytes(rendered_reports[result])
        page.set_viewport_size(viewport)
        page.goto(path.as_uri() + fragment)
        page.get_by_role("tab", name="Run").wait_for()
        return page

    return open_report


@pytest.fixture(scope="package")
def wine_result():
    sections = {"search": {"n_best": 4}, "output": {"top": 120}, "validation": {"holdout": 0.3}}
    sections["quality"] = {"leaf_penalty": 0.002}
    return etree.mine({"dataset": "wine"}, target="class", **add_released_settings(sections))
