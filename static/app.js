// Sign-in, the frame, and the way between screens.
//
// A screen's module exports a function of { id, query, refresh }, which gives { nodes, update } and
// perhaps `leave` and `isChanged`. `update` reads and draws; the screen shows once the first is done.
// After an action a screen calls `refresh`, which runs `update` and says so if it fails.
import { CANCELLED, can, hasDrafts, loadMe, membership, session } from "./api.js";
import {
  announcer,
  attempt,
  button,
  el,
  explain,
  focusKey,
  icon,
  iconButton,
  load,
  notice,
  swap,
} from "./dom.js";
import { language, loadWords, roleWords, switchLanguage, t } from "./i18n.js";
import { goTo, link, memory, place } from "./place.js";
import { change, isPaused, pauseWords } from "./runs.js";
import taskList from "./tasks.js";
import { exactTime, now } from "./time.js";

const side = el("header.side");
const main = el("main", { tabindex: -1 });
const warnings = el(".warnings.stack");
const asOf = el("small.as-of");

let screen = null;
let readAtMs = 0;
let visit = 0;

// `name` and `itemScreen` are both the start of an address and the name of a module.
function sections() {
  return [
    { name: "tasks", label: t("Tasks"), icon: "clock", needs: "task.read", itemScreen: "task" },
    { name: "history", label: t("Runs"), icon: "list", needs: "run.read" },
    { name: "scripts", label: t("Scripts"), icon: "code", needs: "task.update" },
    { name: "orders", label: t("Orders"), icon: "bag", needs: "order.read", itemScreen: "order" },
    { name: "secrets", label: t("Secrets"), icon: "lock", needs: "secret.manage" },
    { name: "audit", label: t("Audit"), icon: "page", needs: "audit.read" },
    { name: "status", label: t("Status"), icon: "pulse" },
  ].filter(({ needs }) => !needs || can(needs));
}

function currentSection() {
  const { screen: name, id } = place();
  return sections().find((section) => name && name === (id ? section.itemScreen : section.name));
}

const brand = () => el(".brand", el("img", { src: "?icon.svg", alt: "" }), "edgeconsole");

const mayLeave = async () => !hasDrafts() || (await load("dialog")).confirmDiscard();

function languageButton() {
  async function change() {
    if (!(await mayLeave())) return;
    switchLanguage();
    await draw();
  }
  const [label, lang] = language === "zh" ? ["EN", "en"] : ["中文", "zh"];
  return button(label, change, { look: "square", lang, "data-key": "language" });
}

function projectPicker() {
  const choices = session.me.projects.map(({ projectId }) =>
    el("option", { selected: projectId === session.project }, projectId),
  );
  function onchange({ target }) {
    const project = target.value;
    target.value = session.project; // The user may yet decide to stay.
    goTo(currentSection()?.name ?? "tasks", { project });
  }
  return (
    choices.length > 1 &&
    el("select", { "aria-label": t("Project"), "data-key": "project", onchange }, choices)
  );
}

function drawSide() {
  const current = currentSection()?.name;
  const links = sections().map(({ name, label, icon: iconName }) =>
    el(
      "a",
      { href: link(name), "aria-current": name === current && "page", "data-key": `nav ${name}` },
      icon(iconName),
      label,
    ),
  );
  // In full, since the picker cuts a long name.
  const project = session.project !== "default" && ` · ${session.project}`;
  const who = el(".who", el("b", session.me.user), el("small", roleWords(membership()?.role), project));
  const signOut = iconButton(t("Sign out"), "signOut", async () => {
    if (await mayLeave()) endSession();
  });
  const account = el(".account", who, languageButton(), signOut);
  swap(side, !session.luci && brand(), projectPicker(), el("nav", links), !session.luci && account);
}

function pauseNotice() {
  const resumeAll = change(refresh, ({ resume }) => resume(null));
  return notice(
    "warn",
    el(
      "p",
      el("b", pauseWords(session.me)),
      " · ",
      t("Schedules and events rest. Alerts, heartbeats and runs by hand go on."),
    ),
    can("task.update", "default") && button(t("Resume all"), resumeAll),
  );
}

function drawWarnings(staleBecause) {
  const readAt = exactTime(readAtMs);
  asOf.textContent = t("As of {0}", readAt);
  swap(
    warnings,
    staleBecause &&
      notice(
        "bad",
        el("p", t("This is how things stood at {0}.", readAt), " ", staleBecause),
        button(t("Try again"), refresh),
      ),
    isPaused(session.me) && pauseNotice(),
  );
}

// Reads who the user is now. Gives whether their permissions here have changed.
async function checkRole() {
  const permissions = () => JSON.stringify([membership(), membership("default")]);
  const before = permissions();
  await loadMe();
  drawSide();
  return before !== permissions();
}

async function refresh() {
  const turn = visit;
  try {
    if ((await checkRole()) && !hasDrafts()) return await show();
    await screen?.update();
    if (turn !== visit) return;
    readAtMs = now();
    drawWarnings();
  } catch (error) {
    if (turn === visit && error !== CANCELLED) drawWarnings(await explain(error));
  }
}

function leave() {
  visit += 1;
  screen?.leave?.();
  session.drafts.delete(screen?.isChanged);
  screen = null;
}

function failure(message) {
  const title = el("h1", { tabindex: -1 }, t("This page could not be loaded"));
  return el(
    ".card.empty",
    icon("alert"),
    title,
    el("p", { role: "alert" }, message),
    button(t("Try again"), show),
  );
}

// Settles on a project and a screen that the user may see, and writes both in the address.
function settlePlace() {
  const ids = session.me.projects.map(({ projectId }) => projectId);
  session.project = place().project ?? (ids.includes("default") ? "default" : ids[0]);
  const { screen: name, id, query } = place();
  const path = id ? `${name}/${id}` : name;
  // Never another project's task of the same id: a stranger's address stays, and fails.
  if (!membership()) return;
  history.replaceState(null, "", currentSection() ? link(path, query) : link(sections()[0].name));
}

async function openScreen() {
  if (!membership()) throw Error(t("You have no role in the project {0}.", session.project));
  const { screen: name, id, query } = place();
  const create = name === "tasks" ? taskList : (await load(name)).default;
  const opened = create({ id, query, refresh });
  await opened.update();
  return opened;
}

async function show() {
  leave();
  const turn = visit;
  settlePlace();
  document.title = `${currentSection()?.label ?? t("Project")} · edgeconsole`;
  drawSide();
  swap(main, el(".loading", { role: "progressbar", "aria-label": t("Loading") }));
  try {
    const opened = await openScreen();
    if (turn !== visit) return opened.leave?.();
    screen = opened;
    if (screen.isChanged) session.drafts.add(screen.isChanged);
    readAtMs = now();
    drawWarnings();
    main.replaceChildren();
    swap(main, asOf, warnings, screen.nodes);
  } catch (error) {
    if (turn !== visit || error === CANCELLED) return;
    swap(main, failure(await explain(error)));
  }
  const remembered = memory();
  main.querySelector("h1")?.focus({ preventScroll: true });
  if (remembered.focusKey) focusKey(remembered.focusKey);
  scrollTo(0, remembered.scrollY);
}

function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

async function navigate({ oldURL }) {
  if (!session.me) return;
  const left = new URL(oldURL).hash;
  Object.assign(memory(left), { scrollY, focusKey: main.querySelector(":focus")?.dataset.key });
  if (hasDrafts()) {
    const wanted = location.hash;
    history.replaceState(null, "", left);
    if (!(await mayLeave())) return;
    history.replaceState(null, "", wanted);
  }
  closeDialogs();
  // A failure of this shows as the screen's own.
  await checkRole().catch(() => {});
  if (session.me) await show();
}

// `signIn` gets the token that was typed.
function signInForm(message, signIn, extra) {
  const token = el("input", {
    type: "password",
    name: "password",
    autocomplete: "current-password",
  });
  const problems = el(".problems", message && notice("bad", message));
  const submit = el("button.primary", t("Sign in"));
  async function check() {
    const typed = token.value.trim();
    if (!/^ql3c_[\w.:-]+$/.test(typed)) throw Error(t("A token starts with ql3c_ and has no spaces."));
    await signIn(typed);
  }
  function onsubmit(event) {
    event.preventDefault();
    attempt(submit, check, problems);
  }
  return el(
    "form.card.stack",
    { method: "post", onsubmit },
    el("h1", t("Sign in")),
    // Password managers file a password under a user name.
    el("input", { name: "username", autocomplete: "username", value: "edgeconsole", hidden: true }),
    el("label", t("Access token"), token),
    problems,
    submit,
    extra,
  );
}

async function startSession(token) {
  session.token = token;
  await loadMe();
  await draw();
}

async function draw(message) {
  // English is better than a blank page.
  await loadWords(session.luci ? "zh.json" : "zh-first.json").catch(() => {});
  document.documentElement.lang = language === "zh" ? "zh-CN" : "en";
  if (session.me) {
    const skip = button(t("Skip to content"), () => main.focus(), { look: "skip" });
    document.body.replaceChildren(el(".frame", skip, side, main), announcer);
    return show();
  }
  const help = [
    el("small", t("No token yet? Run this on the server:")),
    el("code", "edgeconsole token create NAME --role owner"),
  ];
  document.body.replaceChildren(
    el("main.gate", brand(), signInForm(message, startSession, help), languageButton()),
  );
  document.querySelector("[type=password]").focus();
}

function endSession(message) {
  for (const release of session.held) release();
  session.token = null;
  session.me = null;
  session.unanswered = null;
  leave();
  closeDialogs();
  for (const part of [main, side, announcer]) part.replaceChildren();
  document.title = "edgeconsole";
  if (!session.luci) draw(message);
}

async function signInAgain(message) {
  const isBack = await (await load("dialog")).coverWithSignIn(message, brand(), signInForm);
  if (isBack) drawSide();
  return isBack;
}

let signingInAgain = null;

session.onTokenRejected = async (message) => {
  signingInAgain ??= hasDrafts() && signInAgain(message);
  const isBack = await signingInAgain;
  signingInAgain = null;
  if (isBack) return;
  if (session.me) endSession(message);
  throw CANCELLED;
};

session.onForbidden = async () => {
  const hasChanged = await checkRole().catch(() => false);
  if (hasChanged && !hasDrafts()) await show();
};

function comeBack() {
  if (screen && !document.hidden && !document.querySelector("dialog")) attempt(warnings, refresh);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
addEventListener("visibilitychange", comeBack);
addEventListener("pagehide", () => endSession());
addEventListener("beforeunload", (event) => {
  if (hasDrafts()) event.preventDefault();
});

export function start() {
  // Inside LuCI, focus also comes from the page around this one.
  if (!session.luci) addEventListener("focus", comeBack);
  draw();
}
