// Sign-in, the frame, and the way between screens.
// A screen's module gives { nodes, refresh, leave? }; it is shown once its first refresh is done.
import { CANCELLED, can, loadMe, session } from "./api.js";
import { announcer, attempt, button, el, empty, icon, iconButton, load, notice, swap } from "./dom.js";
import { language, loadWords, switchLanguage, t } from "./i18n.js";
import taskList from "./tasks.js";
import { duration } from "./time.js";

const main = el("main", { tabindex: -1 });
const nav = el("nav");
const warnings = el(".warnings");
let screen, visit = 0;

// Name, label, permission, icon, and the screen for one of its items.
const sections = () => [
  ["tasks", t("Tasks"), "task.read", "M12 3a9 9 0 1 0 .01 0M12 7v5l3 2", "task"],
  ["orders", t("Orders"), "order.read", "M5 8h14l1 12H4zm4 3V7a3 3 0 0 1 6 0v4", "order"],
  ["secrets", t("Secrets"), "secret.manage", "M5 11h14v9H5zm3 0V8a4 4 0 0 1 8 0v3"],
  ["audit", t("Audit"), "audit.read", "M6 3h12v18H6zm4 5h4m-4 4h4m-4 4h2"],
  ["status", t("Status"), null, "M3 12h4l3-7 4 14 3-7h4"],
].filter(([, , permission]) => !permission || can(permission));

const brand = () => el(".brand", el("img", { src: "?icon.svg", alt: "" }), "edgeconsole");

const languageButton = () =>
  button(language === "zh" ? "EN" : "中文", () => draw(switchLanguage()),
    { look: "square", lang: language === "zh" ? "en" : "zh", "data-key": "language" });

function leave() {
  visit++;
  screen?.leave?.();
  screen = null;
}

async function route() {
  if (!session.me) return;
  leave();
  for (const dialog of document.querySelectorAll("dialog")) dialog.dismiss();
  const turn = visit;
  const [, name, id] = location.hash.match(/^#\/(\w+)(?:\/(\w[\w.:-]*))?$/) ?? [];
  const section = sections().find((entry) => name && entry[id ? 4 : 0] === name);
  const [current, title] = section ?? sections()[0];
  document.title = `${title} · edgeconsole`;
  swap(nav, sections().map(([key, label, , path]) =>
    el("a", { href: `#/${key}`, "aria-current": key === current && "page" }, icon(path), label)));
  swap(main, el(".loading", { role: "progressbar", "aria-label": t("Loading") }));
  try {
    const file = section ? name : current;
    const opened = (file === "tasks" ? taskList : (await load(file)).default)(id);
    await opened.refresh();
    if (turn !== visit) return opened.leave?.();
    screen = opened;
    swap(main, warnings, opened.nodes);
    main.querySelector("h1").focus();
  } catch (error) {
    if (turn !== visit || error === CANCELLED) return;
    swap(main, empty(t("This page could not be loaded"), el("p", { role: "alert" }, error.message),
      button(t("Try again"), route)));
    main.querySelector("path").setAttribute("d", "M12 3a9 9 0 1 0 .01 0M12 8v5m0 3v.1");
  }
}

function warnAboutClock() {
  const behind = session.me.clockBehindMs;
  swap(warnings, behind > 0 && notice("warn",
    t("The server's clock is {0} behind its last record. Check its time sync.", duration(behind))));
}

function frame() {
  const { user, projects } = session.me;
  const project = projects.length > 1 && el("select", {
    "aria-label": t("Project"), value: session.project,
    onchange: () => draw(session.project = project.value),
  }, projects.map(({ projectId }) => el("option", projectId)));
  warnAboutClock();
  return el(".frame",
    button(t("Skip to content"), () => main.focus(), { look: "skip" }),
    el("header.side", brand(), project, nav, el(".account",
      el(".who", el("b", user), el("small", projects.find((p) => p.projectId === session.project)?.role)),
      languageButton(),
      iconButton(t("Sign out"), "M10 4H5v16h5m5-12 4 4-4 4m4-4H9", () => session.end()))),
    main);
}

function signInForm(message) {
  const token = el("input", { type: "password", name: "password", autocomplete: "current-password", required: true });
  const problems = el(".problems", message && notice("bad", message));
  const submit = el("button.primary", t("Sign in"));
  async function signIn() {
    session.token = token.value.trim();
    if (!/^ql3c_[\w.:-]+$/.test(session.token)) throw Error(t("A token starts with ql3c_ and has no spaces."));
    await loadMe();
    const ids = session.me.projects.map(({ projectId }) => projectId);
    session.project = ids.includes("default") ? "default" : ids[0];
    await draw();
  }
  return el("main.gate", brand(),
    el("form.card.stack", { method: "post", onsubmit: () => !attempt(submit, signIn, problems) },
      el("h1", t("Sign in")),
      // Password managers file a password under a user name.
      el("input", { name: "username", autocomplete: "username", value: "edgeconsole", hidden: true }),
      el("label", t("Access token"), token), problems, submit,
      el("small", t("No token yet? Run this on the server:")),
      el("code", "edgeconsole token create NAME --role owner")),
    languageButton());
}

async function draw(message) {
  await loadWords("first").catch(() => {}); // English is better than a blank page.
  document.documentElement.lang = language === "zh" ? "zh-CN" : "en";
  swap(document.body, session.me ? frame() : signInForm(message), announcer);
  if (session.me) await route();
  else document.querySelector("[type=password]").focus();
}

session.end = (message) => {
  for (const release of session.held) release();
  session.token = session.me = null;
  leave();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  swap(main);
  swap(announcer);
  document.title = "edgeconsole";
  draw(message);
};

function comeBack() {
  if (!screen || document.hidden || document.querySelector("dialog")) return;
  attempt(warnings, () => Promise.all([loadMe().then(warnAboutClock), screen.refresh()]));
}

addEventListener("hashchange", route);
addEventListener("focus", comeBack);
addEventListener("visibilitychange", comeBack);
addEventListener("pagehide", () => session.end());
draw();
