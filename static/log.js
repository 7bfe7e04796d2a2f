// The log viewer. It holds one page at a time, so a log of any size costs the same.
import { api, can } from "./api.js";
import { openDialog } from "./dialog.js";
import { attempt, button, el, iconButton, options, swap } from "./dom.js";
import { onSubmit } from "./fields.js";
import { t } from "./i18n.js";
import { elapsed, exitWords, remarks, startWords } from "./results.js";
import { isLive, runBadge, statusWords, stopRun } from "./runs.js";
import { duration, MINUTE, SECOND } from "./time.js";

const PAGE_BYTES = 32768;
const LINE_SEARCH_BYTES = 1024;
const MAX_MATCHES = 100;
const SLACK_PIXELS = 40;
const NEWLINE = 10;

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's codes start with the escape character
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

// Drops colour codes, and shows a progress line as its last state.
function readable(text) {
  const lines = text.replace(TERMINAL_CODES, "").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}

// The first place near `index` to cut at: after a line if there is one, else between characters.
function cutNear(bytes, index) {
  const line = bytes.subarray(index, index + LINE_SEARCH_BYTES).indexOf(NEWLINE);
  if (line >= 0) return index + line + 1;
  const startsCharacter = (byte) => (byte & 0b1100_0000) !== 0b1000_0000;
  return index + Math.max(0, bytes.subarray(index, index + 4).findIndex(startsCharacter));
}

function highlighted(text, wanted) {
  if (!wanted) return [text];
  const pattern = new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text.split(pattern).map((piece, index) => (index % 2 ? el("mark", piece) : piece));
}

// The text of a log, and the buttons that page through it. `logPath()` names the log to read.
function logPages(logPath) {
  const text = el("pre.log", { tabindex: 0, role: "region", "aria-label": t("Output"), autofocus: true });
  const position = el("small");
  const first = iconButton(t("Start"), "top", () => showFrom(0));
  const earlier = iconButton(t("Earlier"), "up", () => showBefore(shown.start));
  const later = iconButton(t("Later"), "down", () => showFrom(shown.end));
  const last = iconButton(t("End"), "bottom", () => showEnd());
  const pager = el(".row.pager", { hidden: true }, first, earlier, later, last, position);
  const news = button(t("There is more output"), () => showEnd(), { look: "news", hidden: true });
  const shown = { start: 0, end: 0, isFollowing: true };
  let total = 0;
  let latest = 0;

  // The rows above and below come and go. That must not look as if the user had scrolled up.
  let height = 0;
  new ResizeObserver(() => {
    if (text.scrollTop > 0 && text.scrollHeight - text.scrollTop - height <= SLACK_PIXELS)
      text.scrollTop = text.scrollHeight;
    height = text.clientHeight;
  }).observe(text);

  async function read(offset, length = PAGE_BYTES) {
    const { content = "", range } = await api(logPath(), { query: { offset, length } });
    total = range?.totalBytes ?? 0;
    return Uint8Array.from(atob(content), (character) => character.charCodeAt());
  }

  function drawControls() {
    const percent = (offset) => Math.floor((100 * offset) / total);
    const isWhole = shown.start === 0 && shown.end >= total;
    pager.hidden = isWhole;
    position.textContent = isWhole ? "" : `${percent(shown.start)}–${percent(shown.end)}%`;
    for (const control of [first, earlier]) control.disabled = shown.start === 0;
    for (const control of [later, last]) control.disabled = shown.end >= total;
  }

  function show(bytes, start, { isFollowing, toBottom, wanted }) {
    Object.assign(shown, { start, end: start + bytes.length, isFollowing });
    const content = readable(new TextDecoder().decode(bytes));
    if (wanted || text.textContent !== content)
      text.replaceChildren(...highlighted(content, wanted).filter(Boolean));
    text.scrollTop = toBottom ? text.scrollHeight : 0;
    news.hidden = true;
    drawControls();
  }

  // Gives a function that says whether no other page has been asked for since.
  function takeTurn() {
    latest += 1;
    const turn = latest;
    return () => turn === latest;
  }

  async function readBefore(end) {
    const start = Math.max(0, end - PAGE_BYTES);
    const bytes = await read(start, end - start || 1);
    const cut = start && cutNear(bytes, 0);
    return [bytes.subarray(cut), start + cut];
  }

  // Read afresh each time, because the end of a log that has reached its cap is rewritten in place.
  async function readEnd() {
    await read(0, 1);
    return readBefore(total);
  }

  async function showBefore(end) {
    const isLatest = takeTurn();
    shown.isFollowing = false;
    const page = await readBefore(end);
    if (isLatest()) show(...page, { isFollowing: false, toBottom: true });
  }

  async function showEnd() {
    const isLatest = takeTurn();
    const page = await readEnd();
    if (isLatest()) show(...page, { isFollowing: true, toBottom: true });
  }

  async function showFrom(start, wanted) {
    const isLatest = takeTurn();
    shown.isFollowing = false;
    const bytes = await read(start);
    if (!isLatest()) return;
    const reachesEnd = start + bytes.length >= total;
    const page = reachesEnd ? bytes : bytes.subarray(0, cutNear(bytes, bytes.length - LINE_SEARCH_BYTES));
    show(page, start, { isFollowing: reachesEnd && !wanted, wanted });
  }

  function isBeingRead() {
    const selection = getSelection();
    const isSelected = !selection.isCollapsed && selection.containsNode(text, true);
    return isSelected || text.scrollHeight - text.scrollTop - text.clientHeight > SLACK_PIXELS;
  }

  // Someone who is reading keeps their place and their selection, and gets a sign that there is more.
  async function catchUp() {
    const turn = latest;
    const [bytes, start] = await readEnd();
    if (turn !== latest) return;
    if (shown.isFollowing && !isBeingRead()) return show(bytes, start, { isFollowing: true, toBottom: true });
    if (shown.isFollowing)
      news.hidden =
        text.textContent.endsWith(readable(new TextDecoder().decode(bytes))) && shown.end >= total;
    drawControls();
  }

  // Stops, and gives nothing, once `isWanted()` is false.
  async function readAll(isWanted) {
    const parts = [];
    for (let offset = 0; offset < total && isWanted(); offset += PAGE_BYTES) parts.push(await read(offset));
    return isWanted() ? new Blob(parts) : null;
  }

  function clear() {
    takeTurn();
    total = 0;
    show(new Uint8Array(), 0, { isFollowing: true });
  }

  return { text, pager, news, showFrom, catchUp, readAll, clear, isEmpty: () => total === 0 };
}

function searchBox(logPath, pages, problems) {
  const input = el("input", {
    type: "search",
    maxlength: 30,
    placeholder: t("Search the log"),
    "aria-label": t("Search the log"),
  });
  const results = el(".matches");

  async function search() {
    const wanted = input.value;
    if (!wanted) return swap(results);
    const found = [];
    let offset = 0;
    while (offset !== undefined && found.length < MAX_MATCHES) {
      const page = await api(`${logPath()}/matches`, { query: { text: wanted, offset } });
      found.push(...page.matches);
      offset = page.nextOffset;
    }
    const count =
      offset === undefined
        ? t("Matching lines: {0}", found.length)
        : t("The first {0} matching lines", found.length);
    const rows = found.map((match) =>
      button(
        el("span", highlighted(readable(match.text), wanted)),
        () => pages.showFrom(match.offset, wanted),
        { look: "mono" },
      ),
    );
    results.replaceChildren(el("small", { role: "status" }, count), ...rows);
  }

  input.oninput = () => swap(results);
  const form = onSubmit(
    el("form.find", { role: "search" }, input, el("button", t("Search"))),
    search,
    problems,
  );
  return { form, results, clear: () => swap(results) };
}

// The heading's facts are those of the attempt whose output is shown.
function factsOf(run, shownAttempt) {
  const isLatest = !shownAttempt || shownAttempt.id === run.latestAttempt.id;
  const { startedAtMs, finishedAtMs, exitCode, signal, outputLost } = shownAttempt ?? run;
  const subject = isLatest
    ? { ...run, startedAtMs, finishedAtMs, exitCode, signal, outputLost }
    : shownAttempt;
  const facts = [
    startWords(subject),
    elapsed(subject) !== null && duration(elapsed(subject)),
    exitWords(subject),
    ...remarks(subject),
    !isLatest && t("The whole run: {0}", statusWords(run)),
  ];
  return [
    el("span", { role: "status" }, runBadge(subject)),
    facts.filter(Boolean).map((fact) => el("span", fact)),
  ];
}

function whyEmpty(shownAttempt, run) {
  if (shownAttempt?.outputLost) return t("The output could not be saved.");
  if (run.status === "unknown") return t("Any output was lost with the result.");
  if (!shownAttempt?.startedAtMs) return isLive(run) ? t("It has not started yet.") : t("It did not start.");
  return shownAttempt.finishedAtMs ? t("No output.") : t("Waiting for output…");
}

// Resolves once the viewer is closed.
export async function showLog(task, runId) {
  let run = null;
  let chosenId = null;
  let timer;
  const shownAttempt = () => run.attempts?.find(({ id }) => id === chosenId) ?? run.latestAttempt;
  const logPath = () => `/runs/${runId}/attempts/${shownAttempt().id}/log`;

  const facts = el(".facts");
  const problems = el(".problems");
  const pages = logPages(logPath);
  const search = searchBox(logPath, pages, problems);
  const download = button(t("Download"), save, { disabled: true });
  const halt = button(t("Stop"), () => stopRun(run).then(update), { look: "bad", hidden: true });
  search.form.hidden = true;

  async function save() {
    const blob = await pages.readAll(() => dialog.open);
    if (!blob) return;
    const href = URL.createObjectURL(blob);
    el("a", { href, download: `${task.taskId}-${runId.slice(0, 8)}.log` }).click();
    setTimeout(() => URL.revokeObjectURL(href), MINUTE);
  }

  function attemptPicker() {
    function onchange({ target }) {
      chosenId = target.value;
      attempt(el(""), draw, problems);
    }
    const choices = options(run.attempts.map(({ id, attempt: number }) => [id, t("Attempt {0}", number)]));
    const value = shownAttempt().id;
    return el(
      "select",
      { "aria-label": t("Attempt"), "data-key": "attempt", "data-for": value, value, onchange },
      choices,
    );
  }

  let drawnId = null;

  async function draw() {
    const current = shownAttempt();
    if (current?.id !== drawnId) {
      drawnId = current?.id;
      pages.clear();
      search.clear();
    }
    swap(facts, factsOf(run, current), run.attempts?.length > 1 && attemptPicker());
    halt.hidden = !isLive(run) || !can("run.stop");
    try {
      if (current?.logAvailable) await pages.catchUp();
      pages.text.dataset.empty = whyEmpty(current, run);
    } catch (error) {
      if (error.status !== "retired") throw error;
      pages.text.dataset.empty = current.outputLost
        ? whyEmpty(current, run)
        : t("This log was removed to save space, or by a reboot.");
    }
    download.disabled = pages.isEmpty();
    search.form.hidden = pages.isEmpty();
  }

  async function update() {
    ({ run } = await api(`/runs/${runId}`));
    await draw();
  }

  async function follow() {
    let needsMore = true;
    async function read() {
      try {
        await update();
        needsMore = isLive(run);
      } catch (error) {
        needsMore = Boolean(error.lost || (run && isLive(run)));
        throw error;
      }
    }
    if (!document.hidden || !run) await attempt(facts, read, problems);
    if (dialog.open && needsMore) timer = setTimeout(follow, SECOND);
  }

  const footer = el("footer", pages.pager, pages.news, halt, download);
  const content = [el(".log-head", facts, search.form), search.results, pages.text, problems, footer];
  const dialog = openDialog(task.name, content, { look: "viewer" });
  follow();
  await dialog.closed;
  clearTimeout(timer);
}
