"""Time the task list with 100 tasks and with 10,000: `python -m tests.browser.list_speed`."""

import shutil
import statistics
import tempfile
from contextlib import closing
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.browser.driver import DESKTOP, Console
from tests.browser.scenes import add_many_tasks
from tests.support.box import Box

ROUNDS = 15
# From the user's act to the first frame that shows the row. A search includes the pause after typing.
TIME = """async ([selector, value, wanted]) => {
    const control = document.querySelector(selector), start = performance.now();
    control.value = value;
    control.form ? control.form.requestSubmit() : control.dispatchEvent(new Event("input"));
    do await new Promise(requestAnimationFrame);
    while (document.querySelector(".name div")?.textContent !== wanted);
    return performance.now() - start;
}"""


def main():
    with (
        tempfile.TemporaryDirectory() as few,
        tempfile.TemporaryDirectory() as many,
        sync_playwright() as run,
    ):
        page = run.chromium.launch(executable_path=shutil.which("chromium")).new_page(viewport=DESKTOP)
        with closing(Box(Path(few))) as small, closing(Box(Path(many))) as large:
            sites = []
            for box, count in ((small, 100), (large, 10_000)):
                with box.store() as store:
                    add_many_tasks(store, count)
                sites.append(
                    (Console(page, box.serve().url, "en", None), box.token(), f"Job {count - 1}", [])
                )
            # In turns, so that other load on the machine weighs on both alike.
            for console, token, last_name, times in sites * ROUNDS:
                console.open()
                first_rows = page.evaluate(TIME, ["[type=password]", token, "Job 0"])
                times.append((first_rows, page.evaluate(TIME, [".search", last_name, last_name])))
    for index, label in enumerate(["sign-in to first rows", "typing to the last task"]):
        short, long = (statistics.median(pair[index] for pair in site[-1]) for site in sites)
        print(f"{label}: {short:.0f} ms with 100 tasks, {long:.0f} ms with 10,000 ({long / short:.2f}x)")


if __name__ == "__main__":
    main()
