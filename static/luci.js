// Starts the console inside LuCI's page, which signs its requests and asks for its approvals.
import { CANCELLED, hasDrafts, session, setMe } from "./api.js";
import { start } from "./app.js";

// Null unless the page around this one is of the same origin.
const luci = frameElement?.luci;
const FRESH_MS = 1000;

let signingInAgain = null;
// Replies by their addresses. Each is used once, and only while it is fresh.
let readAhead = { replies: {}, until: 0 };

function keep(replies) {
  readAhead = { replies, until: performance.now() + FRESH_MS };
}

// Each request costs the box a CGI process, so the four of the task list come as one.
async function fetchThroughLuci(address, options) {
  const send = (path) => fetch(...luci.toFetchArguments(path, options));
  if (address === "api/v3/me" && location.hash === "#/tasks") {
    const reply = await send("api/luci/console");
    if (!reply.ok) return reply;
    keep((await reply.json()).replies);
  }
  if (options.method !== "GET" || performance.now() > readAhead.until) keep({});
  const data = readAhead.replies[address];
  delete readAhead.replies[address];
  return data ? new Response(JSON.stringify(data)) : send(address);
}

async function onSessionEnd() {
  if (!hasDrafts()) {
    parent.location.reload();
    throw CANCELLED;
  }
  signingInAgain ??= luci.signInAgain();
  await signingInAgain;
  signingInAgain = null;
}

// Every change of place ends in replaceState. With the same place in LuCI's address, a reload stays there.
function mirrorPlace() {
  const replaceState = history.replaceState.bind(history);
  history.replaceState = (...given) => {
    replaceState(...given);
    parent.history.replaceState(null, "", location.hash);
  };
}

if (luci) {
  const { "api/v3/me": me, ...replies } = JSON.parse(luci.replies);
  session.luci = { ...luci, fetch: fetchThroughLuci };
  session.token = "luci";
  session.onTokenRejected = onSessionEnd;
  setMe(me);
  keep(replies);
  mirrorPlace();
  // Back leaves the screen that asked.
  addEventListener("hashchange", luci.withdrawRequest);
  start();
} else {
  // Such as a link of the console's that was opened in a new tab.
  location.replace(`/cgi-bin/luci/admin/services/edgeconsole${location.hash}`);
}
