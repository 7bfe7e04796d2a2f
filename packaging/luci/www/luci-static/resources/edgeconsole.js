"use strict";
"require baseclass";
"require fs";
"require ui";

// What the app's views share. LuCI's E() takes a bare string as markup, so text always goes in an array.

const CGI = "/cgi-bin/edgeconsole/";
const INIT_SCRIPT = "/etc/init.d/edgeconsole";
// The second half of a double tap must not approve.
const DOUBLE_TAP_MS = 400;
const LOG_TAG = "edgeconsole:";
const FIXED_WIDTH = "font: 13px/1.4 monospace; white-space: break-spaces; overflow-wrap: anywhere";

const refusalWords = () => ({
  approval_not_found: _("No request is waiting under that code. It is mistyped, answered or expired."),
  authentication_required: _("Your LuCI session has ended. Reload the page to log in."),
  cannot_run: _("edgeconsole cannot be run. Install it, and the Python packages that it needs, again."),
  crontab_changed: _("The crontab changed after it was shown. Look at it again."),
  forbidden: _("This LuCI account may not do that."),
  service_stopped: _("The edgeconsole service does not answer."),
});

const notice = (tone, ...children) => E("div", { class: `alert-message ${tone}`, role: "alert" }, children);

const paragraph = (text) => E("p", { style: "overflow-wrap: anywhere" }, [text]);

const fixedWidth = (text) => E("div", { style: FIXED_WIDTH }, [text]);

const section = (...children) => E("div", { class: "cbi-section", style: "margin-bottom: 1.5em" }, children);

function button(label, look, action, attributes) {
  const click = ui.createHandlerFn(null, action);
  return E("button", { class: `btn cbi-button cbi-button-${look}`, click, ...attributes }, [label]);
}

// uhttpd passes on no header of ours, so they travel behind the session id.
function toFetchArguments(path, { headers = {}, ...options } = {}) {
  const { authorization, "content-type": type, ...ours } = headers;
  const sent = {
    authorization: `LuCI ${L.env.sessionid} ${new URLSearchParams(ours)}`,
    ...(type && { "content-type": type }),
  };
  return [CGI + path, { ...options, headers: sent }];
}

// Gives the reply's data. A refusal is thrown as an Error with its `code`.
async function request(path, body, signal) {
  const posting = {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "content-type": "application/json" },
  };
  const data = await fetch(...toFetchArguments(path, { ...(body && posting), signal }))
    .then((reply) => reply.json())
    .catch(() => {
      throw Error(_("edgeconsole did not answer. If you asked for a change, check whether it was made."));
    });
  if (!data.code) return data;
  throw Object.assign(Error(refusalWords()[data.code] ?? data.message), { code: data.code });
}

// Each answer costs the box a start of Python, so no view polls it.
async function readStatus() {
  const status = await request("box/status");
  return { ...status, isStopped: status.server.state === "stopped" };
}

// A wrapped row is indented past any real one, so that padding cannot pass for a line of its own.
function requestText(summary) {
  function row(line) {
    const weight = /^[+-] /.test(line) ? "bold" : "normal";
    const style = `${FIXED_WIDTH}; font-weight: ${weight}; padding-left: 8ch; text-indent: -8ch`;
    return E("div", { style }, [line]);
  }
  const style = "display: block; max-height: 60vh; overflow-y: auto; margin-bottom: 1em";
  return E("div", { class: "edgeconsole-request", style, tabindex: 0 }, summary.split("\n").map(row));
}

// Closes the request that is shown, if one is.
let withdraw = null;

async function showRequest(code, mayAskAgain) {
  const path = `api/luci/approvals/${encodeURIComponent(code)}`;
  const { summary, requestDigest, expiresInMs } = await request(path);
  const deadline = Date.now() + expiresInMs;
  const text = requestText(summary);
  const clock = E("p", { role: "timer" });
  // Escape presses the first button.
  const buttons = E("div", { class: "right" });
  let timer;

  const outcome = new Promise((resolve, reject) => {
    const large = { style: "min-height: 44px; min-width: 7em" };
    const answer = (approved) => () => {
      clearInterval(timer);
      return request(path, { requestDigest, approved }).then(
        () => resolve(approved ? "approved" : "declined"),
        reject,
      );
    };
    withdraw = () => resolve("withdrawn");
    const approve = button(_("Approve"), "positive important", answer(true), { ...large, disabled: "" });
    setTimeout(() => approve.removeAttribute("disabled"), DOUBLE_TAP_MS);
    buttons.append(button(_("Decline"), "negative", answer(false), large), " ", approve);

    function tick() {
      const seconds = Math.ceil((deadline - Date.now()) / 1000);
      clock.textContent = seconds > 0 ? _("%d seconds left").format(seconds) : _("This request has expired.");
      if (seconds > 0) return;
      clearInterval(timer);
      const again = mayAskAgain ? button(_("Ask again"), "action", () => resolve("again"), large) : "";
      buttons.replaceChildren(button(_("Close"), "neutral", withdraw, large), " ", again);
    }
    timer = setInterval(tick, 1000);
    tick();
  });

  ui.showModal(_("Approve this request?"), [text, clock, buttons]);
  if (text.scrollHeight > text.clientHeight) {
    const advice = _("This request has %d lines, more than the screen. Scroll and read it all.");
    text.after(notice("warning", advice.format(text.childElementCount)));
  }
  return outcome.finally(() => {
    clearInterval(timer);
    withdraw = null;
    ui.hideModal();
  });
}

let asking = null;

// Shows the request that waits under `code`, and resolves to "approved", "declined", "withdrawn" or "again".
// One at a time, so that no request takes the place of one that is being read.
function askApproval(code, { mayAskAgain = false } = {}) {
  asking = Promise.allSettled([asking]).then(() => showRequest(code, mayAskAgain));
  return asking;
}

// Enabled too, or the tasks would stop again at the next reboot.
async function restartService() {
  await fs.exec(INIT_SCRIPT, ["enable"]);
  const { stderr } = await fs.exec(INIT_SCRIPT, ["restart"]);
  for (let tries = 0; tries < 10; tries += 1) {
    if (!(await readStatus()).isStopped) return location.reload();
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
  throw Error(`${_("The service did not start. Status > System Log says why.")} ${stderr ?? ""}`);
}

const showFailure = (error) => ui.addNotification(null, paragraph(error.message), "error");

function restartButton(label) {
  const disabled = !L.hasViewPermission() || null;
  return button(label, "action", () => restartService().catch(showFailure), { disabled });
}

// A service that fails at every start says why only in the system log.
function stoppedNotice() {
  const log = E("div", { style: "margin-bottom: 0.5em" });
  function showEnd({ stdout }) {
    if (!stdout) return;
    const lines = stdout.trim().split("\n").slice(-2).map(fixedWidth);
    log.append(paragraph(_("The system log last said:")), ...lines);
  }
  if (L.hasViewPermission()) L.resolveDefault(fs.exec("/sbin/logread", ["-e", LOG_TAG]), {}).then(showEnd);
  const effect = _("No task runs. The Crontab tab shows whether cron has the lines that were taken over.");
  return notice(
    "warning",
    E("h4", [_("The service is stopped")]),
    paragraph(effect),
    log,
    restartButton(_("Start the service")),
  );
}

// Notices of what is wrong.
function troubles({ isStopped, problem, concerns = [], chineseAdvice }) {
  function concernNotice({ kind, what, stops, remedy }) {
    const chinese = document.documentElement.lang.startsWith("zh") && chineseAdvice[kind];
    return notice("warning", ...(chinese ? [chinese, what] : [what, stops, remedy]).map(paragraph));
  }
  const goesOn = isStopped ? "" : paragraph(_("The service goes on with the tasks as it last knew them."));
  return [
    problem && notice("warning", E("h4", [_("The data cannot be read")]), paragraph(problem), goesOn),
    isStopped && stoppedNotice(),
    ...concerns.filter(({ kind }) => kind !== "server_stopped").map(concernNotice),
  ].filter(Boolean);
}

return baseclass.extend({
  askApproval,
  button,
  fixedWidth,
  notice,
  paragraph,
  readStatus,
  request,
  restartButton,
  section,
  showFailure,
  toFetchArguments,
  troubles,
  withdrawRequest: () => withdraw?.(),
});
