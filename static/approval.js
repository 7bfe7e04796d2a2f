// A change needs someone on the server to say yes. This asks for that, and repeats the request.
import { api, CANCELLED, session } from "./api.js";
import { command, openDialog } from "./dialog.js";
import { attempt, button, el } from "./dom.js";
import { field } from "./fields.js";
import { t } from "./i18n.js";

const PRESENCE = "x-qinglong-local-presence";

// Notes a lease or ticket, so that signing out frees its slot. The result frees it, unless it was spent.
export function hold(path, headers) {
  function release(spent) {
    if (session.held.delete(release) && !spent) {
      // If this fails, the slot frees itself when it expires.
      api(path, { method: "DELETE", headers, keepalive: true }).catch(() => {});
    }
  }
  session.held.add(release);
  return release;
}

export async function approved(purpose, path, request) {
  for (;;) {
    try {
      return await api(path, request);
    } catch (error) {
      if (error.code !== "local_presence_required") throw error;
      const send = (proof) => api(path, { ...request, headers: { ...request.headers, [PRESENCE]: proof } });
      const reply = await ask(purpose, error, send);
      if (reply) return reply;
    }
  }
}

// Resolves to the reply, or to nothing if the user wants a new code.
async function ask(purpose, { authorizationId, approvalCode, ticket, expiresInMs, proofFileName }, send) {
  const release = hold(`/presence/${authorizationId}`, { [PRESENCE]: ticket });
  const deadline = Date.now() + expiresInMs;
  const clock = el("span", { role: "timer" });
  const meter = el("progress", { max: expiresInMs, "aria-hidden": "true" });
  const state = el("p", { role: "status" }, t("This page goes on when you come back to it."));
  const proof = el("input.mono", { autocomplete: "off", spellcheck: "false", required: true });
  const proceed = button(t("I have approved it"), () => submit(ticket), { look: "primary", autofocus: true });
  const problems = el(".problems");
  let reply,
    failure = CANCELLED,
    sending,
    over;

  function end(message) {
    over = true;
    clearInterval(timer);
    release();
    say(message, "bad");
    const renew = button(t("Get a new code"), () => dialog.close((failure = "")), { look: "primary" });
    proceed.replaceWith(renew);
    renew.focus();
    dialog.classList.add("over");
  }

  function say(message, tone) {
    state.className = `notice ${tone}`;
    state.textContent = message;
  }

  async function tryWith(secret) {
    if (reply || over || !dialog.open) return;
    try {
      reply = await send(secret);
    } catch (error) {
      if (!error.code) throw error;
      if (error.code === "local_presence_pending")
        return say(t("Not approved yet. Run the command first."), "warn");
      if (error.code !== "local_presence_rejected") failure = error;
      else if (secret === ticket) return end(t("This request was declined or has expired."));
      else return say(t("That is not the proof for this request."), "bad");
    }
    dialog.close();
  }

  // One try at a time: a second would find the proof spent.
  const submit = (secret) => (sending = Promise.allSettled([sending]).then(() => tryWith(secret)));
  const comeBack = () => document.hidden || attempt(state, () => submit(ticket), problems);

  function tick() {
    const left = Math.max(0, deadline - Date.now());
    meter.value = left;
    clock.textContent = t("{0} left", new Date(left).toISOString().slice(15, 19));
    if (!left) end(t("This request was declined or has expired."));
  }

  const dialog = openDialog(
    t("Approve on the server"),
    [
      el(
        ".body",
        el("p", el("b", purpose)),
        el(
          "p.muted",
          t("Run this in a terminal on the server. It shows exactly what will happen, then asks."),
        ),
        command(`edgeconsole approve ${approvalCode}`),
        el(".countdown", meter, clock),
        state,
        el(
          "details",
          el("summary", t("Paste a proof instead")),
          el(
            "form.stack",
            {
              onsubmit: () =>
                !attempt(proof, () => submit(proof.value.match(/ql3p_[\w-]{80}/)?.[0] ?? "-"), problems),
            },
            field(t("Proof"), proof, `console-presence/${proofFileName}`),
            el("button", t("Use this proof")),
          ),
        ),
      ),
      problems,
      el(
        "footer",
        button(t("Cancel"), () => dialog.close()),
        proceed,
      ),
    ],
    { look: "approval" },
  );
  const timer = setInterval(tick, 500);
  const listening = new AbortController();
  for (const type of ["focus", "visibilitychange"])
    addEventListener(type, comeBack, { signal: listening.signal });
  tick();

  await dialog.closed;
  clearInterval(timer);
  listening.abort();
  await Promise.allSettled([sending]);
  release(reply);
  if (!reply && failure) throw failure;
  return reply;
}
