// The server's refusals in the page's words: by their reason if they have one, else by their code.
import { language, listOf, t } from "./i18n.js";

function boundWords({ min, max }) {
  if (min !== undefined && max !== undefined) return t("It must be from {0} to {1}.", min, max);
  if (max !== undefined) return t("The most is {0}.", max);
  return min === undefined ? t("This value is not accepted.") : t("The least is {0}.", min);
}

const fieldReasons = (refusal) => ({
  missing: () => t("Fill this in."),
  empty: () => t("Fill this in."),
  length: () =>
    refusal.max ? t("It must not be empty, nor longer than {0} bytes.", refusal.max) : t("Fill this in."),
  range: () => boundWords(refusal),
  too_many: () => t("There can be at most {0} of these.", refusal.max),
  repeated: () => t("{0} is given twice.", refusal.name),
  bad_id: () => t("Use letters, digits and . _ : - only, starting with a letter or digit."),
  not_absolute: () => t("Give a whole path, starting with /."),
  control_characters: () => t("It must not hold control characters."),
  invisible: () => t("It holds an invisible character. Type it again."),
  padded: () => t("It must not start or end with a space."),
  look_alike: () => t("It looks just like the secret {0}.", refusal.name),
  has_parts: () => t("This secret is kept in parts. Replace one of them: {0}.", listOf(refusal.parts)),
  unknown_secret: () => t("There is no secret {0}.", refusal.name),
  secret_off: () => t("The secret {0} is switched off.", refusal.name),
  empty_bundle: () => t("The bundle {0} holds no secret.", refusal.name),
  unknown_task: () => t("There is no task {0}.", refusal.taskId),
  circle: () => t("These tasks would start each other for ever: {0}.", refusal.circle.join(" → ")),
  unknown_event: () => t("There is no such event. The console's own are {0}.", listOf(refusal.events)),
  url_malformed: () => t("It must look like {0}", refusal.example),
  url_fragment: () => t("It would be cut off at its #. Write that as %23."),
  pause_end: () => t("Give a time in the coming year."),
  tls_missing: () => t("This server's Python has no TLS, so it cannot use https."),
});

// For these the server's own sentence says more, so they serve only in other languages than English.
const generalFieldReasons = () => ({
  bad_schedule: t(
    "This is not a schedule that can fall due. Give the minute (0-59), hour (0-23), day (1-31), month (1-12) and weekday (0-7).",
  ),
  bad_zone: t("The server cannot use this zone. Choose one of the list, or a POSIX zone such as CST-8."),
  bad_variable: t("A variable cannot have this name."),
});

function fieldWords(refusal) {
  const { reason, field, message } = refusal;
  const words = fieldReasons(refusal)[reason]?.();
  if (words) return words;
  if (language !== "en") return generalFieldReasons()[reason] ?? t("This value is not accepted.");
  return message.replace(`${field} is not valid: `, "").replace(`${field} `, "it ");
}

function storageWords(cause) {
  const causes = {
    disk_full: t("The server's data disk is full."),
    read_only: t("The server's data disk is read-only."),
    busy: t("Another program holds the server's database."),
    damaged: t("The server's database is damaged."),
  };
  return `${causes[cause] ?? t("The server cannot use its database.")} ${t("See Status, or run edgeconsole doctor.")}`;
}

const proxyWords = () =>
  t("The server does not know the name {0}. Start it with --allow-host {0}.", location.hostname);

const reasons = (refusal) => ({
  rollback_refused: () =>
    language === "en"
      ? refusal.message
      : t("That revision cannot be saved now. It may need a secret or a task that is gone."),
  authorization_changed: () => t("Your token or role changed meanwhile."),
  foreign_origin: proxyWords,
  storage: () => storageWords(refusal.cause),
  unwritable: () =>
    `${t("The server cannot write the request for approval.")} ${t("See Status, or run edgeconsole doctor.")}`,
  too_many: () => t("Too many requests wait for approval. Answer or cancel one, or wait two minutes."),
  revision_changed: () => t("The task was changed meanwhile. Look at it, then try again."),
  definition_changed: () => t("The task was changed meanwhile. Look at it, then try again."),
  version_changed: () => t("The secret was changed meanwhile. Look at it, then try again."),
  task_gone: () => t("There is no such task. It may have been deleted."),
  task_exists: () => t("A task with this id exists. Choose another id."),
  task_disabled: () => t("The task is disabled. Enable it first."),
  task_not_executable: () => t("This kind of task cannot run here."),
  queue_full: () => t("Too many runs are waiting already."),
  followed: () =>
    t("Other tasks start after this one: {0}. Change or delete those first.", listOf(refusal.followers)),
  in_use: () => t("A task still needs this secret."),
  retired: () => t("This log was removed to save space, or by a reboot."),
});

const codes = () => ({
  forbidden: t("Your role does not allow this."),
  host_not_allowed: proxyWords(),
  task_not_found: t("There is no such task. It may have been deleted."),
  run_not_found: t("This run is no longer kept."),
  artifact_not_found: t("This log is no longer kept."),
  secret_not_found: t("There is no such secret. It may have been deleted."),
  revision_not_found: t("This revision is no longer kept."),
  request_body_too_large: t("This is more than the server takes at once."),
  request_in_progress: t("The server is still working on this. Try again in a moment."),
  server_draining: t("The server is stopping. Try again in a moment."),
  service_stopped: t("The service is stopped, so no task runs. Start it under Service."),
  approval_not_found: t("This request was declined or has expired."),
  local_presence_rejected: t("This request was declined or has expired."),
  task_authoring_unavailable: t("Too many tasks are open for editing. Close one, or wait ten minutes."),
  task_authoring_lease_rejected: t("The editing session had ended."),
  task_authoring_lease_required: t("The editing session had ended."),
});

// What is left to say of a refusal that the page has no words of its own for.
function generalWords(code) {
  if (code.endsWith("_unavailable")) return t("The server cannot do this now. See Status, then try again.");
  if (code.endsWith("_fence_rejected")) return t("It did not fit what is stored now.");
  if (code.startsWith("invalid_")) return t("A value in the request was not accepted.");
  return t("The server refused this ({0}).", code);
}

// With `isBesideField`, the words need not name the field.
export function refusalWords(refusal) {
  const { code, reason, message, field, isBesideField } = refusal;
  if (field) return isBesideField ? fieldWords(refusal) : `${field}: ${fieldWords(refusal)}`;
  const words = reasons(refusal)[reason]?.() ?? codes()[code];
  return words ?? (language === "en" && message ? message : generalWords(code));
}
