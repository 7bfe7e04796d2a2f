"use strict";
"require view";
"require ui";
"require edgeconsole";

const {
  askApproval,
  button,
  notice,
  paragraph,
  readStatus,
  request,
  restartButton,
  toFetchArguments,
  troubles,
} = edgeconsole;

const PATIENCE_MS = 20_000;
const MIN_HEIGHT = 420;
const MAX_WIDTH = 1280;

// A reload would lose an open draft, so the user signs in beside this page, which then takes that session.
function signInAgain() {
  return new Promise((resolve) => {
    async function takeSession() {
      const page = await (await fetch(location.pathname)).text();
      const id = page.match(/"sessionid": *"([0-9a-f]{32})"/)?.[1];
      if (!id) return;
      L.env.sessionid = id;
      ui.hideModal();
      resolve();
    }
    ui.showModal(_("Session expired"), [
      paragraph(_("Your draft is still here. Log in to LuCI in a new tab, then come back and continue.")),
      E("div", { class: "right" }, [
        E("a", { class: "btn cbi-button", href: L.url(), target: "_blank" }, [_("Log in…")]),
        " ",
        button(_("Continue"), "action", takeSession),
      ]),
    ]);
  });
}

// The frame ends with the screen, since the console's navigation lies along its lower edge.
function fitToScreen(frame) {
  function fit() {
    if (!frame.isConnected) return;
    const { left, right, width } = frame.parentNode.getBoundingClientRect();
    // The default theme's column is too narrow for the console's table, so it takes the margins too.
    const margin = Math.min(left, document.documentElement.clientWidth - right, (MAX_WIDTH - width) / 2);
    const spare = Math.max(0, margin);
    const top = frame.getBoundingClientRect().top + scrollY;
    frame.style.marginInline = `${-spare}px`;
    frame.style.width = `calc(100% + ${2 * spare}px)`;
    frame.style.height = `${Math.max(MIN_HEIGHT, innerHeight - top)}px`;
  }
  // The theme draws its menu and tabs later than this.
  new ResizeObserver(fit).observe(document.querySelector("#tabmenu") ?? document.body);
  frame.addEventListener("load", fit);
  addEventListener("resize", fit);
}

function consoleFrame({ page, replies }) {
  const { lang, dataset } = document.documentElement;
  const frame = E("iframe", {
    title: "edgeconsole",
    src: `/luci-static/edgeconsole/${page}/luci.html?lang=${lang}${location.hash}`,
    style: "display: block; width: 100%; max-width: none; border: 0",
  });
  frame.style.colorScheme = dataset.darkmode === "true" ? "dark" : "light";
  // All that the console gets from LuCI: see static/luci.js.
  frame.luci = {
    replies: JSON.stringify(replies),
    askApproval,
    openCrontab: () => location.assign(L.url("admin/services/edgeconsole/crontab")),
    signInAgain,
    toFetchArguments,
    withdrawRequest: edgeconsole.withdrawRequest,
  };
  fitToScreen(frame);
  // The console has signed out by the time that Back restores this page.
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  return frame;
}

async function explainFailure(error) {
  const status = await readStatus();
  if (status.isStopped || status.problem) return E([], troubles(status));
  const advice = _("The service runs, but LuCI cannot reach it. A restart may help; it stops live runs.");
  const unreachable = notice(
    "warning",
    paragraph(advice),
    paragraph(error.message),
    restartButton(_("Restart the service")),
  );
  return E([], [unreachable, ...troubles(status)]);
}

return view.extend({
  render: () =>
    request("api/luci/console", null, AbortSignal.timeout(PATIENCE_MS))
      .then(consoleFrame, explainFailure)
      .catch((error) => notice("warning", paragraph(error.message))),

  handleSave: null,
  handleSaveApply: null,
  handleReset: null,
});
