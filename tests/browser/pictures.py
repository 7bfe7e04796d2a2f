"""Make the pictures in docs/images from made-up data: `python -m tests.browser.pictures`."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.browser.driver import Console
from tests.browser.scenes import CABLES, Purchase, add_household
from tests.support.box import Box

IMAGES = Path(__file__).parents[2] / "docs" / "images"
SHOP = """<body style="margin: 0; font: 13px Inter, sans-serif; color: #333">
<p style="margin: 0; padding: 6px 10px; color: #fff; background: #ee7b43"><b>Example Shop</b></p>{}"""
PRODUCT = """<svg viewBox="0 0 170 136" style="background: #e4e9f0" fill="none" stroke="{}" stroke-width="6">
<path d="M28 100h58c46 0 46-76 0-76s-46 64 0 64h56"/>
<path d="M16 100h20m98-12h20" stroke="#6f9bd8" stroke-width="13"/>"""
SPECIFICATION = (
    """<p style="margin: 10px; line-height: 2"><b>Specification</b><br>{}<br>RJ45 plugs<br>In stock"""
)


def main():
    with tempfile.TemporaryDirectory() as root, closing(Box(Path(root))) as box, sync_playwright() as run:
        browser = run.chromium.launch(executable_path=shutil.which("chromium"))
        shop = browser.new_page(viewport={"width": 160, "height": 156})

        def shop_picture(seed):
            index, kind = seed.split()
            sku = CABLES[int(index)]["sku_summary"]
            shop.set_content(
                SHOP.format(PRODUCT.format(sku.split()[-1]) if kind == "page" else SPECIFICATION.format(sku))
            )
            return shop.screenshot()

        with box.store() as store:
            add_household(store)
        purchase = Purchase(box, picture=shop_picture, device="Spare phone")
        page = browser.new_page(viewport={"width": 1280, "height": 750})
        console = Console(
            page, box.serve().url, "en", lambda code: box.cli("approve", code, "--yes")
        ).sign_in(box.token("owner", "example"))
        page.mouse.move(0, 0)
        page.screenshot(path=IMAGES / "tasks.png")

        page.set_viewport_size({"width": 1280, "height": 1330})
        page.get_by_role("link", name="Guest Wi-Fi").click()
        console.button("Edit").click()
        console.approve()
        console.shows("On the server's clock ({0})", "UTC")
        page.mouse.move(0, 0)
        console.front.screenshot(path=IMAGES / "editor.png")
        console.button("Cancel").click()

        page.set_viewport_size({"width": 1280, "height": 1150})
        page.goto(f"{console.url}/#/order/{purchase.id}")
        expect(page.locator(".shot img")).to_have_count(6)
        page.get_by_role("radio").first.check()
        console.field("SKU matches").check()
        console.field("Picture matches").check()
        page.mouse.move(0, 0)
        page.screenshot(path=IMAGES / "review.png")


if __name__ == "__main__":
    main()
