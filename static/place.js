// Where the user is. The address holds the screen, project, search and filters, as in
// #/task/backup?project=lab. How far a list was opened and scrolled is kept in memory.
import { queryString, session } from "./api.js";
import { button, el, swap } from "./dom.js";
import { t } from "./i18n.js";

const memories = new Map();
const lastQueries = new Map();

export function place() {
  const [, screen, id, search] = location.hash.match(/^#\/(\w+)(?:\/(\w[\w.:-]*))?(?:\?(.*))?$/) ?? [];
  const { project, ...query } = Object.fromEntries(new URLSearchParams(search));
  return { screen, id, project, query };
}

// The address of a screen, such as "task/backup", in the current project unless `query` names another.
export function link(path, { project = session.project, ...query } = {}) {
  return `#/${path}${queryString({ project: project === "default" ? null : project, ...query })}`;
}

export function goTo(path, query) {
  location.hash = link(path, query);
}

// Changes the search or filters of a list, with no new step in the browser's history.
export function setQuery(screen, query) {
  history.replaceState(null, "", link(screen, query));
  lastQueries.set(link(screen), query);
}

// Leads back to a list as the user left it.
export const backLink = (screen, label) =>
  el("a.back", { href: link(screen, lastQueries.get(link(screen))) }, label);

export function memory(address = location.hash) {
  if (!memories.has(address)) memories.set(address, { scrollY: 0, focusKey: null, rowCounts: {} });
  return memories.get(address);
}

// A list with a "Show more" button. `fetchPage(cursor)` gives { items, next }, and `draw(items)` their
// nodes. `update` reads it afresh, as far as it was opened at this address. It may be given a promise
// of something else that `draw` needs.
export function pagedList({ name = "list", pageSize, fetchPage, draw }) {
  const node = el(".stack");
  let latest = 0;

  async function show(earlier, cursor, wanted, ready) {
    latest += 1;
    const turn = latest;
    const items = [...earlier];
    let next = cursor;
    do {
      const page = await fetchPage(next);
      items.push(...page.items);
      next = page.next;
    } while (next && items.length < wanted && turn === latest);
    await ready;
    if (turn !== latest) return;

    async function showMore() {
      const { rowCounts } = memory();
      rowCounts[name] = items.length + pageSize;
      await show(items, next, rowCounts[name]);
      const firstNew = node.querySelectorAll("tbody tr")[items.length];
      firstNew?.setAttribute("tabindex", -1);
      firstNew?.focus({ preventScroll: true });
    }
    swap(node, draw(items), next && button(t("Show more"), showMore, { "data-key": `more ${name}` }));
  }

  return { node, update: (ready) => show([], undefined, memory().rowCounts[name] ?? pageSize, ready) };
}
