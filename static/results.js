// What there is to say about a run or one of its attempts, beyond its badge.
import { t } from "./i18n.js";
import { isLive, waitWords } from "./runs.js";
import { eventWords } from "./schedule.js";
import { exactTime } from "./time.js";

export function elapsed({ startedAtMs, finishedAtMs, status }) {
  const isKnown = startedAtMs && finishedAtMs && !["unknown", "lost"].includes(status);
  return isKnown ? Math.max(0, finishedAtMs - startedAtMs) : null;
}

export function causeWords({ event, executionOrigin }) {
  if (event) return eventWords(event);
  return executionOrigin === "manual" ? t("By hand") : t("On schedule");
}

export function startWords(run) {
  if (run.startedAtMs) return exactTime(run.startedAtMs);
  if (run.firstDueAtMs) return t("Due {0}", exactTime(run.firstDueAtMs));
  return t("Not started; queued {0}", exactTime(run.createdAtMs));
}

export function exitWords({ exitCode, signal }) {
  if (signal) return t("Ended by {0}", signal);
  return Number.isInteger(exitCode) && t("Exit code {0}", exitCode);
}

const errorWords = () => ({
  file_not_found: t("The program, or the interpreter on its #! line, was not found"),
  permission_denied: t("Permission denied"),
  not_executable: t("The file is not a program; a script needs a #! line"),
  directory_not_found: t("The working folder was not found"),
  user_not_found: t("The account to run it as was not found"),
  secret_unavailable: t("A secret could not be read"),
  environment_too_large: t("The variables are too large"),
  start_failed: t("It could not start"),
  interrupted: t("By a crash, reboot or power cut"),
  fail_on: t("It printed a text that counts as failure"),
  status_lost: t("Its exit status is not known"),
  server_off: t("The server was off"),
  stalled: t("The server was stalled"),
  clock_step: t("The clock was stepped"),
  waited_too_long: t("Its group had no room for an hour"),
  ceiling: t("Too many runs at once"),
  no_claim: t("Its start could not be recorded"),
  power_cut: t("A power cut or crash lost the result"),
});

export function remarks(run) {
  const { error, cancelReason, skippedStarts, count, lastDueAtMs, outputLost } = run;
  const cancellations = {
    policy: t("Dropped: the task was disabled, paused or deleted"),
    shutdown: t("The server stopped"),
  };
  return [
    error && (errorWords()[error] ?? error),
    isLive(run) && waitWords(run),
    count > 1 &&
      (lastDueAtMs
        ? t("{0} due times, the last at {1}", count, exactTime(lastDueAtMs))
        : t("{0} due times or more", count)),
    cancellations[cancelReason],
    skippedStarts && t("Starts skipped while it ran: {0}", skippedStarts),
    outputLost && t("Some output could not be saved: the disk for logs was full or read-only"),
  ].filter(Boolean);
}
