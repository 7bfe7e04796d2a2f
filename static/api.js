// The session, and requests to the server.
import { t } from "./i18n.js";

// Later than this, the same change is a new wish.
export const RETRY_WITHIN_MS = 10 * 60_000;

export const session = {
  token: null, // Kept here only: never in storage, a cookie or an address.
  luci: null, // Inside LuCI, what its page does for this one.
  me: null,
  project: null,
  skew: 0, // The server's clock minus this browser's.
  held: new Set(), // For each lease or approval ticket, a function that gives it back.
  drafts: new Set(), // For each open form, a function that says whether it holds unsaved work.
  unanswered: null, // The last change whose outcome is not known: see `repeatable`.
  onTokenRejected: null, // Resolves once the same user has signed in again.
  onForbidden: null,
};

// Thrown when the user backs out: it ends an action without a message.
export const CANCELLED = Symbol("cancelled");

export const hasDrafts = () => [...session.drafts].some((isChanged) => isChanged());

export const membership = (project = session.project) =>
  session.me.projects.find(({ projectId }) => projectId === project);

// Orders belong to the default project.
export function can(permission, project = permission.startsWith("order.") ? "default" : session.project) {
  return membership(project)?.permissions.includes(permission) ?? false;
}

// crypto.randomUUID needs HTTPS, which a router seldom has.
export function uuid() {
  const randomDigit = () => (crypto.getRandomValues(new Uint8Array(1))[0] % 16).toString(16);
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, randomDigit);
}

// "?a=1" for { a: 1, b: null }, or "" if nothing is set.
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

// Gives the reply's `data`, or nothing if no whole reply came.
async function send(path, { token = session.token, method, body, query = {}, headers, blob, keepalive }) {
  const url = path.startsWith("/") ? `api/v3/projects/${session.project}${path}` : `api/${path}`;
  try {
    const reply = await (session.luci?.fetch ?? fetch)(url + queryString(query), {
      method: method ?? (body ? "POST" : "GET"),
      body: JSON.stringify(body),
      headers: {
        authorization: `Bearer ${token}`,
        ...(body && { "content-type": "application/json" }),
        ...headers,
      },
      keepalive,
    });
    return { ok: reply.ok, data: await (blob && reply.ok ? reply.blob() : reply.json()) };
  } catch {
    return null;
  }
}

// A path that starts with a slash is inside the current project.
// A refusal is thrown as an Error with the reply's keys. One with `lost` set may have been carried out.
export async function api(path, request = {}) {
  const { token } = session;
  if (!token) throw CANCELLED;
  const reply = await send(path, request);
  if (token !== session.token) throw CANCELLED;
  if (!reply) {
    const error = Error(t("The server did not answer. Check the connection and try again."));
    throw Object.assign(error, { lost: true });
  }
  if (reply.ok) return reply.data;

  const error = Object.assign(Error(), reply.data);
  if (error.code === "authentication_required") {
    error.message = t("This token is wrong, expired or revoked.");
    // Only a signed-in user's own token is worth asking for again.
    if (!session.me || request.token || request.keepalive) throw error;
    await session.onTokenRejected(error.message);
    return api(path, request);
  }
  if (error.code === "forbidden" && session.me) session.onForbidden();
  throw error;
}

// Calls `send({ id, atMs })`, where the id makes a change safe to repeat. If no answer comes, the user's
// next try at the same `change` gets the same id, so that the server says what it did and does not do it twice.
export async function repeatable(change, send) {
  const name = JSON.stringify([session.project, change]);
  const last = session.unanswered;
  const isRetry = last?.name === name && Date.now() - last.atMs < RETRY_WITHIN_MS;
  const key = isRetry ? last : { name, id: uuid(), atMs: Date.now() };
  session.unanswered = null;
  try {
    return await send(key);
  } catch (error) {
    const isRefused = error.code && error.code !== "request_in_progress";
    if (!isRefused) session.unanswered = key;
    throw error;
  }
}

export function setMe(me) {
  session.me = me;
  session.skew = me.serverTimeMs - Date.now();
}

export const loadMe = async () => setMe(await api("v3/me"));
