// English text is its own key. Catalogues and styles come in two parts: the first screen, and the rest.
const asked = new URLSearchParams(location.search).get("lang") ?? navigator.language;
export let language = asked.startsWith("zh") ? "zh" : "en";
const chinese = {};
const loaded = new Set();

export async function loadWords(part) {
  if (language === "en" || loaded.has(part)) return;
  Object.assign(chinese, await (await fetch(`zh-${part}.json`)).json());
  loaded.add(part);
}

export function switchLanguage() {
  language = language === "zh" ? "en" : "zh";
  history.replaceState(null, "", `?lang=${language}${location.hash}`);
}

export const t = (text, ...values) =>
  ((language === "zh" && chinese[text]) || text).replace(/\{(\d)\}/g, (_, index) => values[index]);
