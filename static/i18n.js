// English text is its own key into the Chinese catalogue, zh.json.
const asked = new URLSearchParams(location.search).get("lang") ?? navigator.language;
export let language = asked.startsWith("zh") ? "zh" : "en";

const chinese = new Map();
const loadedFiles = new Set();

// The server cuts zh-first.json, the part that the first screen needs, out of zh.json.
export async function loadWords(file) {
  if (language === "en" || loadedFiles.has(file)) return;
  const reply = await fetch(file);
  for (const [english, words] of Object.entries(await reply.json())) chinese.set(english, words);
  loadedFiles.add(file);
}

export function switchLanguage() {
  language = language === "zh" ? "en" : "zh";
  history.replaceState(null, "", `?lang=${language}${location.hash}`);
}

// Translates `text`, and puts `values` in place of {0}, {1} and so on.
export function t(text, ...values) {
  const words = (language === "zh" && chinese.get(text)) || text;
  return words.replace(/\{(\d)\}/g, (_, index) => values[index]);
}

export const listOf = (items) => new Intl.ListFormat(language).format(items.map(String));

export function roleWords(role) {
  const roles = {
    viewer: t("viewer"),
    operator: t("operator"),
    reviewer: t("reviewer"),
    admin: t("admin"),
    owner: t("owner"),
    none: t("none"),
  };
  return roles[role] ?? role;
}
