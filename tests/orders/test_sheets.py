import pytest

from edgeconsole.orders import sheets
from tests.orders.actors import Deal

HEADER = "title,sku,quantity,currency,budget,description,reference\n"
CLEAN = HEADER + 'Cable,"2 m, blue",2,EUR,1250.50,"For the\nrack",PO-1\n保险丝,007,10,CNY,,,\n'
WANTED = [
    ("Cable", "2 m, blue", 2, "EUR", 125050, "For the\nrack", "PO-1"),
    ("保险丝", "007", 10, "CNY", None, None, None),
]
FIELDS = ("title", "sku", "quantity", "currency", "max_total_minor", "description", "reference")


def filed(admin):
    return [tuple(task[name] for name in FIELDS) for task in reversed(admin.get()["tasks"])]


def apply(admin, text, **more):
    return admin.post("/import", {"csv": text} | more)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Purchases, March;;;;;;\n;;;;;;\nTitle;SKU;Quantity;Currency; BUDGET ;Description;Reference\n"
        'Cable;2 m, blue;2,00;eur;1.250,50 €;"For the\nrack";PO-1\n;;;;;;\n\n保险丝;007;10;cny;;;\n',
        "sep=\t\n\tReference\tQty\tProduct\tSKU\tBudget\tCurrency\tDescription\tShelf\n"
        '\tPO-1\t2\tCable\t2 m, blue\t1,250.50\tEUR\t"For the\nrack"\t4\n\t\t10\t保险丝\t\'007\t\tCNY\n',
    ],
    ids=["clean", "excel", "german", "tabs"],
)
def test_a_sheet_as_people_save_it_files_the_same_purchases_and_only_once(admin, text):
    assert len(apply(admin, text)["filed"]) == 2

    assert filed(admin) == WANTED
    assert apply(admin, CLEAN).json == {"filed": [], "already_filed": 2}


def test_a_preview_writes_nothing_and_a_grown_sheet_files_only_its_new_rows(site, admin):
    row = "Fuse,5 A,1,USD,,,\n"
    apply(admin, HEADER + row)
    before = site.contents()

    preview = admin.post("/import/preview", {"csv": HEADER + row * 2})

    assert [(each["row"], each["already_filed"]) for each in preview["rows"]] == [(2, True), (3, False)]
    assert site.contents() == before
    assert len(apply(admin, HEADER + row * 2)["filed"]) == 1
    assert len(apply(admin, HEADER + row * 2, again=True)["filed"]) == 2


def test_a_corrected_row_is_not_bought_beside_the_first_version(site, admin):
    (first,) = apply(admin, HEADER + "Fuse,5 A,1,USD,,,PO-1\n")["filed"]
    corrected = HEADER + "Fuse,5 A,3,USD,,,PO-1\nCable,2 m,1,USD,,,PO-1\n"

    assert site.refusal(lambda: apply(admin, corrected)) == (400, "invalid_sheet")

    admin.post(f"/{first}/cancel")
    assert len(apply(admin, corrected)["filed"]) == 2


def test_nor_beside_an_order_that_a_cancel_came_too_late_for(site, admin, robot):
    (first,) = apply(admin, HEADER + "Fuse,5 A,1,USD,,,PO-1\n")["filed"]
    deal = Deal(admin, robot, filed=admin.get(f"/{first}")["task"]).reach("EXECUTING")

    for step in (deal.cancel, deal.result):
        step()
        assert site.refusal(lambda: apply(admin, HEADER + "Fuse,5 A,3,USD,,,PO-1\n")) == (
            400,
            "invalid_sheet",
        )


def test_a_long_sheet_is_filed_in_its_order_with_one_audit_entry(site, admin):
    rows = "".join(f"Item {number},a,1,USD,,,\n" for number in range(sheets.MAX_ROWS))

    purchase_ids = apply(admin, HEADER + rows)["filed"]

    assert [title for title, *_ in filed(admin)] == [f"Item {number}" for number in range(475, 500)]
    assert Deal(admin, None, filed={"id": purchase_ids[0]}).events == ["TASK_CREATED"]
    assert site.store.rows("SELECT subject, detail FROM audit WHERE action = 'order.file'") == [
        (purchase_ids[0], "the first of 500 from one sheet")
    ]


def test_every_bad_row_is_named_and_the_good_ones_are_not_filed(site, admin):
    text = "My list\n" + HEADER + 'Good,a,1,USD,5,,\nA,a,1,USD,"1,250",,\n\nB,a,two,USD,,,\nC,,1,USD,,,\n'
    text += "D,a,1,RMB,,,\nE,a,1,USD,12,50,,\nF,a,,USD,,,\nG,a,2.000,USD,,,\n"

    problems = admin.post("/import/preview", {"csv": text})["problems"]

    assert [(each["row"], each["column"]) for each in problems] == [
        (4, "budget"),
        (6, "quantity"),
        (7, "sku"),
        (8, "currency"),
        (9, "budget"),
        (10, "quantity"),
        (11, "quantity"),
    ]
    assert site.refusal(lambda: apply(admin, text)) == (400, "invalid_sheet")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a header row"),
        (HEADER, "no rows"),
        ("title,sku,quantity,currency,budjet\nA,a,1,USD,5\n", "no column budget"),
        ("title,sku,currency,SKU\nA,a,USD,b\n", "sku twice"),
        (HEADER + 'A,a,1,USD,,,"open\nB,b,1,USD,,,\n', "row 2 is not valid CSV"),
        (HEADER + "A,a,1,USD,,,\n" * (sheets.MAX_ROWS + 1), "split this one"),
    ],
    ids=range(6),
)
def test_a_sheet_that_cannot_be_read_is_refused_with_the_cause(site, admin, text, cause):
    assert site.refusal(lambda: apply(admin, text)) == (400, "invalid_sheet")
    assert cause in apply(admin, text)["message"]


def test_the_command_previews_applies_and_says_how_to_buy_again(box):
    sheet = box.root / "wanted.csv"
    sheet.write_bytes(CLEAN.encode("gbk"))
    assert "--encoding" in box.cli("order", "import", str(sheet), check=False).stderr
    words = ("order", "import", str(sheet), "--encoding", "gbk")

    assert "1250.50 EUR" in box.cli(*words).stdout
    assert "Filed 2 purchases." in box.cli(*words, "--apply").stdout
    second = box.cli(*words, "--apply")

    assert "Filed 0 purchases." in second.stdout and "--again" in second.stderr
    assert len(box.json("order", "list")) == 2
