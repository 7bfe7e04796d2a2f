// The server's refusals in the page's words.
import { t } from "./i18n.js";

export const refusalWords = ({ code, message }) =>
  code === "forbidden" ? t("Your role does not allow this.") : message;
