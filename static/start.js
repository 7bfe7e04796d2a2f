// Every other URL is relative, so the address must end in a slash first.
const address = new URL(location);
address.pathname = address.pathname.replace(/\/?$/, "/");
history.replaceState(null, "", address);
import(new URL("app.js", address)).then(({ start }) => start());
