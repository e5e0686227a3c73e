"""Opens an HTML report in headless Chromium."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", *OFFLINE])
        yield browser
        browser.close()


def open_report(browser, path, scheme="light", width=1280, scale=1, touch=False, view=""):
    """The page once it is drawn. `page.faults` gathers its errors, and its requests for anything outside it."""
    size = {"width": width, "height": 900}
    screen = {"color_scheme": scheme, "viewport": size, "device_scale_factor": scale, "has_touch": touch}
    page = browser.new_page(**screen, offline=True, permissions=["clipboard-read", "clipboard-write"])
    page.faults = []
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("console", lambda message: message.type == "error" and page.faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http") and page.faults.append(request.url))
    page.goto(Path(path).absolute().as_uri() + (view and f"#{view}"))
    page.wait_for_selector("body[data-ready]")
    return page
