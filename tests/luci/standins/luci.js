// As much of LuCI's page as the app's views use. The page has set L.env and L.view.
const RESOURCES = "/luci-static/resources";

// As in LuCI, a bare string is markup, and one in an array is text.
function append(node, children) {
  if (Array.isArray(children)) node.append(...children.map((child) => (child instanceof Node ? child : `${child}`)));
  else if (children instanceof Node) node.append(children);
  else if (children !== null && children !== undefined) node.innerHTML = children;
  return node;
}

function content(node, children) {
  node.replaceChildren();
  return append(node, children);
}

window.E = (tag, ...rest) => {
  const node = Array.isArray(tag) ? document.createDocumentFragment() : document.createElement(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  return append(node, rest[0]);
};
window._ = (text) => text;
String.prototype.format = function (...values) {
  return this.replace(/%[\d.]*[sdm]/g, () => values.shift());
};
Object.assign(L, {
  hasViewPermission: () => !L.env.readonly,
  resolveDefault: (promise, fallback) => promise.catch(() => fallback),
  url: (path = "") => `/cgi-bin/luci/${path}`,
});

const modal = document.querySelector(".modal");
const formPart = { tab() {}, value() {}, section: () => formPart, taboption: () => ({ ...formPart }) };
const modules = {
  baseclass: { extend: (members) => members },
  uci: { load() {}, get: () => ({}) },
  view: { extend: (members) => members },
  dom: { content },
  form: {
    Map: function () {
      return { ...formPart, render: async () => E("div") };
    },
  },
  fs: {
    async exec(command, words) {
      const reply = await fetch("/ubus/", { method: "POST", body: [L.env.sessionid, command, ...words].join(" ") });
      if (!reply.ok) throw Error("Permission denied");
      return reply.json();
    },
  },
  ui: {
    addNotification: (_title, node) => document.body.prepend(node),
    createHandlerFn: (_context, action) => action,
    hideModal: () => content(modal, null),
    showModal: (title, children) => append(content(modal, E("h4", title)), children),
  },
};

async function load(name) {
  if (modules[name]) return modules[name];
  const source = await (await fetch(`${RESOURCES}/${name}.js`)).text();
  const names = [...source.matchAll(/^"require (\w+)";$/gm)].map((match) => match[1]);
  return new Function(...names, source)(...(await Promise.all(names.map(load))));
}

content(document.querySelector("#view"), await (await load(`view/${L.view}`)).render());
