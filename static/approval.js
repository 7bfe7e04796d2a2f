// A change needs someone on the server to say yes. This asks for that, and repeats the request.
import { api, CANCELLED, repeatable, session } from "./api.js";
import { command, openDialog } from "./dialog.js";
import { attempt, button, el } from "./dom.js";
import { field, fieldError, onSubmit } from "./fields.js";
import { listOf, t } from "./i18n.js";

const PRESENCE = "x-qinglong-local-presence";

// Notes a lease or ticket, so that signing out frees its slot. The result frees it, unless it was spent.
export function hold(path, headers) {
  const { project } = session;
  function release({ isSpent = false } = {}) {
    if (!session.held.delete(release) || isSpent) return;
    // If this fails, the slot frees itself when it expires.
    api(`v3/projects/${project}${path}`, { method: "DELETE", headers, keepalive: true }).catch(() => {});
  }
  session.held.add(release);
  return release;
}

// Sends a request that needs an approval. Besides what `api` takes, `request` may have `names` to list
// in the dialog, and `stamp(key)`, which gives the keys by which the body makes itself repeatable.
export function approved(purpose, path, { names, stamp, ...request }) {
  return repeatable([path, request], async (key) => {
    const body = stamp ? { ...request.body, ...stamp(key) } : request.body;
    const send = (headers) =>
      api(path, { ...request, body, headers: { ...request.headers, "idempotency-key": key.id, ...headers } });
    for (;;) {
      try {
        return await send();
      } catch (error) {
        if (error.code !== "local_presence_required") throw error;
        const sendWith = (proof) => send({ [PRESENCE]: proof });
        const outcome = await (session.luci
          ? askLuci(error, sendWith)
          : ask(purpose, names, error, sendWith));
        if (outcome.reply) return outcome.reply;
        if (!outcome.wantsNewCode) throw outcome.error ?? CANCELLED;
      }
    }
  });
}

// LuCI's page shows the request as the server has it, and takes the yes or no. It resolves as `ask` does.
async function askLuci({ authorizationId, approvalCode, ticket }, send) {
  const release = hold(`/presence/${authorizationId}`, { [PRESENCE]: ticket });
  try {
    const answer = await session.luci.askApproval(approvalCode, { mayAskAgain: true });
    if (answer !== "approved") return { wantsNewCode: answer === "again" };
    const reply = await send(ticket);
    release({ isSpent: true });
    return { reply };
  } catch (error) {
    if (error.code !== "authentication_required") throw error;
    await session.onTokenRejected();
    return { wantsNewCode: true };
  } finally {
    release();
  }
}

// Shows the time left, and calls `onEnd` when there is none.
function countdown(totalMs, onEnd) {
  const deadline = Date.now() + totalMs;
  const words = el("span", { role: "timer" });
  const meter = el("progress", { max: totalMs, "aria-hidden": "true" });
  function tick() {
    const left = Math.max(0, deadline - Date.now());
    meter.value = left;
    words.textContent = t("{0} left", new Date(left).toISOString().slice(15, 19));
    if (!left) onEnd();
  }
  const timer = setInterval(tick, 500);
  tick();
  return { node: el(".countdown", meter, words), stop: () => clearInterval(timer) };
}

function proofForm(fileName, submit, problems) {
  const proof = el("input.mono", {
    autocomplete: "off",
    spellcheck: "false",
    required: true,
    "data-path": "proof",
  });
  const form = el(
    "form.stack",
    field(t("Proof"), proof, `console-presence/${fileName}`),
    el("button", t("Use this proof")),
  );
  // The whole file may be pasted.
  onSubmit(form, () => submit(proof.value.match(/ql3p_[\w-]{80}/)?.[0] ?? "-"), problems);
  return el("details", el("summary", t("Paste a proof instead")), form);
}

// Resolves to { reply }, { error } or { wantsNewCode }, or to {} if the user backs out.
async function ask(purpose, names, challenge, send) {
  const { authorizationId, approvalCode, ticket, expiresInMs, proofFileName } = challenge;
  const release = hold(`/presence/${authorizationId}`, { [PRESENCE]: ticket });
  const state = el("p", { role: "status" }, t("This page goes on when you come back to it."));
  const proceed = button(t("I have approved it"), () => submit(ticket), { look: "primary", autofocus: true });
  const problems = el(".problems");
  const clock = countdown(expiresInMs, expire);
  let outcome = {};
  let isOver = false;
  let sending = null;

  function say(tone, message) {
    state.className = `notice ${tone}`;
    state.textContent = message;
  }

  function finish(result) {
    outcome = result;
    dialog.close();
  }

  function expire() {
    if (isOver) return;
    isOver = true;
    clock.stop();
    release();
    // After a lost reply, asking again is how to learn whether it went through.
    const label = outcome.error ? t("Try again") : t("Get a new code");
    if (!outcome.error) say("bad", t("This request was declined or has expired."));
    const renew = button(label, () => finish({ wantsNewCode: true }), { look: "primary" });
    proceed.replaceWith(renew);
    renew.focus();
    dialog.classList.add("over");
  }

  async function tryWith(secret) {
    if (isOver || !dialog.open) return;
    try {
      finish({ reply: await send(secret) });
    } catch (error) {
      if (error.lost || error.code === "request_in_progress") {
        outcome = { error: Error(t("The server did not answer, so this may or may not have been done.")) };
        return say("warn", `${outcome.error.message} ${t("It is safe to try again.")}`);
      }
      outcome = {};
      if (error.code === "local_presence_pending")
        return say("warn", t("Not approved yet. Run the command first."));
      if (error.code !== "local_presence_rejected") return finish({ error });
      if (secret !== ticket) throw fieldError("proof", t("That is not the proof for this request."));
      expire();
    }
  }

  // One try at a time: a second would find the proof spent.
  function submit(secret) {
    sending = Promise.allSettled([sending]).then(() => tryWith(secret));
    return sending;
  }

  function comeBack() {
    if (!document.hidden) attempt(state, () => submit(ticket), problems);
  }

  const body = el(
    ".body",
    el("p", el("b", purpose)),
    names && el("p.names", { tabindex: 0 }, listOf(names)),
    el("p.muted", t("Run this in a terminal on the server. It shows exactly what will happen, then asks.")),
    command(`edgeconsole approve ${approvalCode}`),
    clock.node,
    state,
    proofForm(proofFileName, submit, problems),
  );
  const footer = el(
    "footer",
    button(t("Cancel"), () => dialog.close()),
    proceed,
  );
  const dialog = openDialog(t("Approve on the server"), [body, problems, footer], { look: "approval" });
  const listening = new AbortController();
  for (const type of ["focus", "visibilitychange"])
    addEventListener(type, comeBack, { signal: listening.signal });

  await dialog.closed;
  clock.stop();
  listening.abort();
  await Promise.allSettled([sending]);
  release({ isSpent: Boolean(outcome.reply) });
  return outcome;
}
