"""The task list in Chromium, with few tasks and with many."""

import shutil
import statistics
from contextlib import ExitStack

from playwright.sync_api import sync_playwright

from tests.bench import clients, report
from tests.browser.driver import DESKTOP, Console
from tests.support import measures

SIZES = (100, 10_000)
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


def measure(scratch):
    with sync_playwright() as run, ExitStack() as stack:
        page = run.chromium.launch(executable_path=shutil.which("chromium")).new_page(viewport=DESKTOP)
        sites = []
        for count in SIZES:
            box = stack.enter_context(clients.new_box(scratch / str(count)))
            measures.add_tasks(box, count)
            sites.append((Console(page, box.serve().url, "en", None), box.token(), f"Job {count - 1}", []))
        # In turns, so that other load on the machine weighs on both alike.
        for console, token, last_name, times in sites * ROUNDS:
            console.open()
            first_rows = page.evaluate(TIME, ["[type=password]", token, "Job 0"])
            times.append((first_rows, page.evaluate(TIME, [".search", last_name, last_name])))
    rows = [
        (label, *(f"{statistics.median(pair[index] for pair in site[-1]):.0f}" for site in sites))
        for index, label in enumerate(["Sign-in to first rows", "Typing to the last task"])
    ]
    report.print_table(
        "The page in Chromium", ["Milliseconds", *(f"{count:,} tasks" for count in SIZES)], rows
    )
