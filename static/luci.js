// Starts the console inside LuCI's page, which signs its requests and asks for its approvals.
import { CANCELLED, hasDrafts, session, setMe } from "./api.js";
import { start } from "./app.js";

// Null unless the page around this one is of the same origin.
const luci = frameElement?.luci;
let signingInAgain = null;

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
  Object.assign(session, { luci, token: "luci", onTokenRejected: onSessionEnd });
  setMe(JSON.parse(luci.me));
  mirrorPlace();
  start();
} else {
  // Such as a link of the console's that was opened in a new tab.
  location.replace(`/cgi-bin/luci/admin/services/edgeconsole${location.hash}`);
}
