import { t } from "./i18n.js";

// The only home of the token. `held` has a function for each lease or ticket, which gives it back.
export const session = { held: new Set() };

// Thrown when the user backs out: it ends an action without a message.
export const CANCELLED = Symbol();

export const can = (permission) =>
  session.me.projects
    .find(({ projectId }) => projectId === (permission.startsWith("order.") ? "default" : session.project))
    ?.permissions.includes(permission);

// crypto.randomUUID needs HTTPS, which a router seldom has.
export const uuid = () =>
  "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () =>
    (crypto.getRandomValues(new Uint8Array(1))[0] % 16).toString(16));

// A path that starts with a slash is inside the current project.
export async function api(path, { method, body, query = {}, headers, blob, keepalive } = {}) {
  const { token, project } = session;
  if (!token) throw CANCELLED;
  const search = `${new URLSearchParams(Object.entries(query).filter(([, value]) => value != null))}`;
  const url = `api/${path[0] === "/" ? `v3/projects/${project}` : ""}${path}${search && "?"}${search}`;
  const reply = await fetch(url, {
    method: method ?? (body ? "POST" : "GET"),
    body: JSON.stringify(body),
    headers: { authorization: `Bearer ${token}`, ...(body && { "content-type": "application/json" }), ...headers },
    keepalive,
  }).catch(() => {});
  const data = await reply?.[blob && reply.ok ? "blob" : "json"]().catch(() => {});
  if (token !== session.token) throw CANCELLED;
  if (!data) throw Error(t("The server did not answer. Check the connection and try again."));
  if (reply.ok) return data;
  const message = {
    authentication_required: t("This token is wrong, expired or revoked."),
    forbidden: t("Your role does not allow this."),
  }[data.code];
  if (data.code === "authentication_required" && session.me) {
    session.end(message);
    throw CANCELLED;
  }
  throw Object.assign(Error(), data, message && { message });
}

export async function loadMe() {
  session.me = await api("v3/me");
  session.skew = session.me.serverTimeMs - Date.now();
}
