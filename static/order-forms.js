// The dialogs that bring purchases in and take them out: one by hand, a sheet, and the export.
import { api } from "./api.js";
import { formDialog } from "./dialog.js";
import { attempt, badge, el, explain, notice, options, pair, swap, table, toast } from "./dom.js";
import { bound, checkbox, field } from "./fields.js";
import { language, listOf, t } from "./i18n.js";
import { goTo } from "./place.js";
import { budgetOf, inOrderWords, orderRefusalWords, poster, statusChoices } from "./purchases.js";

const MAX_BODY_BYTES = 80 * 1024;

// What the form needs to file this purchase again.
export function typedCopy(purchase) {
  const { title, sku, quantity, currency, decimals, max_total_minor: budget } = purchase;
  // With exactly three decimals, the server could not tell 1.250 from 1,250.
  const places = decimals === 3 ? 4 : decimals;
  return {
    title,
    sku,
    currency,
    quantity: String(quantity),
    budget: budget === null ? "" : (budget / 10 ** decimals).toFixed(places),
    description: purchase.description ?? "",
    reference: purchase.reference ?? "",
  };
}

export async function filePurchase(
  refresh,
  typed = { quantity: "1", currency: language === "zh" ? "CNY" : "USD" },
) {
  const post = poster(refresh);
  const input = (key, attributes) => bound("input", typed, key, attributes);
  const fields = [
    field(t("Product"), input("title", { required: true, autofocus: true })),
    el(
      ".columns",
      field(t("SKU or variant"), input("sku", { required: true })),
      field(t("Quantity"), input("quantity", { required: true, inputmode: "numeric" })),
      field(t("Budget for all (optional)"), input("budget", { inputmode: "decimal" })),
      field(t("Currency"), input("currency", { required: true })),
    ),
    field(t("Your reference (optional)"), input("reference")),
    field(t("Description"), bound("textarea", typed, "description")),
  ];
  let filed;
  await formDialog(t("New purchase"), fields, t("File the purchase"), async () => {
    filed = await post("/form", typed);
  });
  if (filed) goTo(`order/${filed.id}`);
}

async function textOf(file) {
  const tooLarge = Error(
    t("This sheet is too large for the console. Split it, or use edgeconsole order import."),
  );
  if (file.size > MAX_BODY_BYTES) throw tooLarge;
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
  } catch {
    throw Error(t("This file is not UTF-8 text. Save the sheet as “CSV UTF-8”."));
  }
  if (new Blob([JSON.stringify({ csv: text, again: false })]).size > MAX_BODY_BYTES) throw tooLarge;
  return text;
}

async function problemLine({ row, column, message, details }) {
  const refusal = { ...details, code: "invalid_request", message, field: column, isBesideField: true };
  const words = orderRefusalWords(refusal) ?? (await explain(refusal));
  return el("p", t("Row {0}, column {1}: {2}", row, column, words));
}

function sheetRow({ row, purchase, decimals, already_filed: isFiled }) {
  return [
    pair(purchase.title, `${purchase.sku} × ${purchase.quantity}`),
    isFiled ? badge("idle", t("Already filed")) : badge("live", t("New")),
    budgetOf({ ...purchase, decimals }),
    t("Row {0}", row),
  ];
}

async function previewNodes({ rows, problems, ignored_columns: ignored }) {
  const unused = ignored.length > 0 && el("small", t("These columns are ignored: {0}", listOf(ignored)));
  if (problems.length) {
    const lines = await Promise.all(problems.map(problemLine));
    return [notice("bad", el("b", t("Correct these rows, then choose the file again.")), lines), unused];
  }
  const newCount = rows.filter((row) => !row.already_filed).length;
  return [
    el("p", { role: "status" }, t("To file: {0}. Already filed: {1}.", newCount, rows.length - newCount)),
    unused,
    table("orders", [t("Product"), t("State"), t("Budget"), t("In the sheet")], rows.map(sheetRow)),
  ];
}

export async function importSheet(refresh) {
  const post = poster(refresh);
  const sheet = { csv: null, again: false };
  const preview = el(".stack");
  let isReady = false;
  let latest = 0;

  async function showPreview() {
    latest += 1;
    const turn = latest;
    isReady = false;
    swap(preview);
    if (sheet.csv === null) return;
    const read = await api("v1/tasks/import/preview", { body: sheet }).catch((error) => {
      throw inOrderWords(error);
    });
    const nodes = await previewNodes(read);
    if (turn !== latest) return;
    swap(preview, nodes);
    isReady = read.problems.length === 0;
  }

  async function readFile() {
    sheet.csv = null;
    await showPreview();
    if (chooser.files.length) sheet.csv = await textOf(chooser.files[0]);
    await showPreview();
  }

  async function fileAll() {
    if (!isReady) throw Error(t("Choose a sheet without bad rows first."));
    const { filed } = await post("/import", sheet);
    toast(t("Purchases filed: {0}.", filed.length));
    await refresh();
  }

  const problems = el(".problems");
  // A control runs one action at a time, and a later choice must not be lost behind a slow preview.
  const run = (action) => attempt(el("span"), action, problems);
  const chooser = el("input", {
    type: "file",
    accept: ".csv,.tsv,.txt",
    onchange: () => run(readFile),
    // Otherwise choosing the same file after correcting it would not count as a change.
    onclick() {
      chooser.value = "";
      run(readFile);
    },
  });
  const fields = [
    field(
      t("CSV file"),
      chooser,
      t("Columns: title, sku, quantity, currency, budget, description, reference."),
    ),
    checkbox(t("Buy again what an earlier import filed"), sheet, "again", {
      changed: () => run(showPreview),
    }),
    problems,
    preview,
  ];
  await formDialog(t("Import a sheet"), fields, t("File the purchases"), fileAll, {
    look: "wide",
    isChanged: () => false,
  });
}

export async function exportBooks(status) {
  const query = { status };
  const fields = [
    el(
      ".columns",
      field(t("First day (optional)"), bound("input", query, "from_date", { type: "date" })),
      field(t("Last day (optional)"), bound("input", query, "to_date", { type: "date" })),
    ),
    field(t("State"), bound("select", query, "status", {}, options(statusChoices()))),
  ];
  async function download() {
    const file = await api("v1/tasks/export", { query, blob: true }).catch((error) => {
      throw inOrderWords(error);
    });
    const href = URL.createObjectURL(file);
    el("a", { href, download: "orders.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  await formDialog(t("Export for the books"), fields, t("Download CSV"), download, {
    isChanged: () => false,
  });
}
