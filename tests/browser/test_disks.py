"""The page on a box whose data disk takes no writes."""

import shutil
from contextlib import closing

from playwright.sync_api import expect, sync_playwright

from tests.browser.driver import DESKTOP, Console
from tests.browser.scenes import save_task, shell
from tests.support.box import Box
from tests.trials.disk_mounts import Disk, in_own_mounts


@in_own_mounts
def test_a_full_disk_heads_the_list_and_explains_what_it_stops(tmp_path):
    disk = Disk(tmp_path / "disk")
    with closing(Box(disk.path)) as box, sync_playwright() as playwright:
        with box.store() as store:
            save_task(store, "talks", "Talks", shell("echo hello"))
        token, server = box.token(), box.serve()
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(viewport=DESKTOP)
        with disk.harmed("full"):
            console = Console(page, server.url, "en", None).sign_in(token)
            [database] = [each for each in box.json("status")["concerns"] if each["kind"] == "database"]
            expect(page.locator(".concerns")).to_contain_text(database["what"])

            page.get_by_role("button", name="Run: Talks").click()
            console.shows("Exit code {0}", 0)
            expect(page.locator(".log")).to_have_attribute("data-empty", "The output could not be saved.")
            console.check("output-lost")
            console.button("Close").click()
            page.get_by_role("switch").click()
            console.shows("See Status, or run edgeconsole doctor.")

            console.go("Status")
            expect(page.locator("dt:text-is('Data disk') + dd")).to_have_text("0 B freeTakes no writes")
            expect(page.locator(".concerns")).not_to_contain_text("Screenshot")
            console.check("full-disk")
