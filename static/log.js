// The log viewer. It holds one page at a time, so a log of any size costs the same.
import { api, can } from "./api.js";
import { openDialog } from "./dialog.js";
import { attempt, button, el, iconButton, options, swap } from "./dom.js";
import { t } from "./i18n.js";
import { isLive, runBadge, stop } from "./runs.js";
import { dateTime, duration } from "./time.js";

const PAGE = 32768;
const NEWLINE = 10;

export const elapsed = (run) =>
  run.startedAtMs && run.finishedAtMs ? run.finishedAtMs - run.startedAtMs : null;

export const remarks = ({ error, cancelReason, skippedStarts }) =>
  [
    error &&
      ({
        file_not_found: t("The file was not found"),
        permission_denied: t("Permission denied"),
        not_executable: t("The file is not executable"),
        directory_not_found: t("The working directory was not found"),
        user_not_found: t("The user was not found"),
        secret_unavailable: t("A secret could not be read"),
        environment_too_large: t("The variables are too large"),
        interrupted: t("Interrupted"),
      }[error] ??
        t("It could not start")),
    { policy: t("Dropped: the task was disabled or deleted"), shutdown: t("The server stopped") }[
      cancelReason
    ],
    skippedStarts && t("Starts skipped while it ran: {0}", skippedStarts),
  ].filter(Boolean);

// Drops colour codes, and shows a progress line as its last state.
const readable = (bytes) =>
  new TextDecoder()
    .decode(bytes)
    .replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "")
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n");

// The first place near `index` to cut at: after a line if there is one, else between characters.
function cutNear(bytes, index) {
  const line = bytes.subarray(index, index + 1024).indexOf(NEWLINE);
  if (line >= 0) return index + line + 1;
  const character = bytes.subarray(index, index + 4).findIndex((byte) => byte >> 6 !== 2);
  return index + Math.max(character, 0);
}

export async function showLog(task, runId, refresh) {
  const facts = el(".facts");
  const text = el("pre.log", { tabindex: 0, role: "region", "aria-label": t("Output"), autofocus: true });
  const position = el("small");
  const problems = el(".problems");
  let run,
    chosen,
    timer,
    turn = 0,
    start = 0,
    end = 0,
    total = 0,
    atEnd = true;

  async function read(offset, length = PAGE) {
    const path = `/runs/${runId}/attempts/${chosen ?? run.latestAttempt.id}/log`;
    const { content = "", range } = await api(path, { query: { offset, length } });
    total = range?.totalBytes ?? 0;
    return Uint8Array.from(atob(content), (character) => character.charCodeAt());
  }

  function show(bytes, from, toBottom) {
    [start, end] = [from, from + bytes.length];
    const content = readable(bytes);
    if (text.textContent !== content) text.textContent = content;
    text.scrollTop = toBottom ? text.scrollHeight : 0;
    position.textContent =
      total > PAGE ? `${Math.floor((100 * start) / total)}–${Math.floor((100 * end) / total)}%` : "";
    pager.hidden = total <= PAGE;
    first.disabled = earlier.disabled = !start;
    later.disabled = last.disabled = atEnd;
    download.disabled = !total;
  }

  // Without `limit`, the end. That is read afresh each time, because a capped log's end moves.
  async function pageBefore(limit) {
    const mine = ++turn;
    atEnd = !limit;
    if (!limit) await read(0, 1);
    const to = limit ?? total;
    const from = Math.max(0, to - PAGE);
    const bytes = await read(from, to - from || 1);
    const cut = from && cutNear(bytes, 0);
    if (mine === turn) show(bytes.subarray(cut), from + cut, true);
  }

  async function pageFrom(from) {
    const mine = ++turn;
    atEnd = false;
    const bytes = await read(from);
    if (mine !== turn) return;
    atEnd = from + bytes.length >= total;
    show(atEnd ? bytes : bytes.subarray(0, cutNear(bytes, bytes.length - 1024)), from, false);
  }

  async function save() {
    const parts = [];
    for (let offset = 0; offset < total && dialog.open; offset += PAGE) parts.push(await read(offset));
    if (!dialog.open) return;
    const href = URL.createObjectURL(new Blob(parts));
    el("a", { href, download: `${task.taskId}-${runId.slice(0, 8)}.log` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 6e4);
  }

  function describe() {
    const { attempts, exitCode } = run;
    const picker =
      attempts.length > 1 &&
      el(
        "select",
        {
          "aria-label": t("Attempt"),
          "data-key": "attempt",
          value: chosen ?? attempts.at(-1).id,
          onchange: ({ target }) => attempt(target, () => pageBefore(void (chosen = target.value))),
        },
        options(attempts.map(({ id, attempt }) => [id, t("Attempt {0}", attempt)])),
      );
    swap(
      facts,
      el("span", { role: "status" }, runBadge(run)),
      [
        dateTime(run.createdAtMs, { second: "2-digit" }),
        elapsed(run) !== null && duration(elapsed(run)),
        exitCode != null && t("Exit code {0}", exitCode),
        ...remarks(run),
      ]
        .filter(Boolean)
        .map((fact) => el("span", fact)),
      picker,
    );
    halt.hidden = !isLive(run) || !can("run.stop");
    text.dataset.empty = isLive(run) ? t("Waiting for output…") : t("No output.");
  }

  const isReading = () => !atEnd || text.scrollHeight - text.scrollTop - text.clientHeight > 40;

  async function update() {
    ({ run } = await api(`/runs/${runId}`));
    describe();
    if (!run.latestAttempt) return;
    // Someone who has scrolled up keeps their place, and gets a way back to the end.
    if (isReading()) return (pager.hidden = last.disabled = false);
    await pageBefore().catch((error) => {
      if (error.status !== "retired") throw error;
      text.dataset.empty = t("This log was removed to save space, or by a reboot.");
    });
  }

  async function follow() {
    if (!document.hidden || !run) await attempt(facts, update, problems);
    if (dialog.open && run && isLive(run)) timer = setTimeout(follow, 1000);
  }

  const first = iconButton(t("Start"), "top", () => pageFrom(0));
  const earlier = iconButton(t("Earlier"), "up", () => pageBefore(start));
  const later = iconButton(t("Later"), "down", () => pageFrom(end));
  const last = iconButton(t("End"), "bottom", () => pageBefore());
  const pager = el(".row.pager", { hidden: true }, first, earlier, later, last, position);
  const download = button(t("Download"), save, { disabled: true });
  const halt = button(t("Stop"), () => stop(run), { look: "bad", hidden: true });
  const dialog = openDialog(task.name, [facts, text, problems, el("footer", pager, halt, download)], {
    look: "viewer",
  });
  follow();
  await dialog.closed;
  clearTimeout(timer);
  await refresh();
}
