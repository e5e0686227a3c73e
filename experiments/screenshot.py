"""Photographs the HTML report of a run in the current folder, with headless Chromium.

python experiments/screenshot.py OUT.png [--run RUN] [--view ADDRESS] [--dark] [--width PIXELS] [--height PIXELS]
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import nooa_opt
from tests.support.browser import chromium, open_report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--run")
    parser.add_argument("--view", default="", help="what follows # in the page's address, such as best")
    parser.add_argument("--width", type=int, default=1280)
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--height", type=int, help="by default, the whole page")
    options = parser.parse_args()
    report = nooa_opt.load(options.run).report()
    clip = options.height and {"x": 0, "y": 0, "width": options.width, "height": options.height}
    with chromium() as browser:
        page = open_report(browser, report, "dark" if options.dark else "light", options.width, view=options.view)
        page.screenshot(path=options.output, full_page=True, clip=clip)
    if page.faults:
        sys.exit("\n".join(page.faults))


if __name__ == "__main__":
    main()
