// Verdicts, misses, mutes, accepting and resetting, and the token that they may need.

import { send } from "./api.js";
import { $, setText } from "./dom.js";
import { localStamp, timezone } from "./format.js";
import { chosenTimes } from "./plot.js";

let access = "none";
let subject = {};

export const mayWrite = () => access !== "none";

/** `open` needs no token, `token` needs one, and with `none` the page is read-only. */
export function showAccess(needed) {
  access = needed;
  $("access").hidden = access !== "token";
  setText($("access"), localStorage.token ? "Lock" : "Unlock");
  setText($("read-only"), mayWrite() ? "" : "Read-only. To give verdicts and mute from here, set page_token on the monitor.");
  offerActions(subject);
}

export function offerActions(shown) {
  const { incident, series } = (subject = shown);
  $("actions").hidden = !mayWrite() || series === undefined;
  $("real").hidden = $("false").hidden = !incident;
  $("miss").hidden = Boolean(incident);
  $("accept").hidden = !(incident?.is_open && incident.alert.kind === "anomaly");
  $("real").ariaPressed = incident?.verdict === true;
  $("false").ariaPressed = incident?.verdict === false;
}

/** Send a command at a click, and say in `outcome` how it went. */
export async function act(command, body, done, outcome = $("outcome")) {
  const about = subject;
  if (!(await unlocked())) return;
  const error = await send(command, body).catch((error) => error);
  tell(about, error?.message ?? done, error ? "bad" : "good", outcome);
}

function tell(about, text, tone, outcome = $("outcome")) {
  // Word of success must not stand under another series, if one was chosen meanwhile.
  if (tone === "good" && about.series !== subject.series) return;
  setText(outcome, text);
  outcome.dataset.tone = tone;
}

async function unlocked() {
  if (access !== "token" || localStorage.token) return true;
  return ask("token", { token: "" }, "", async ({ token }) => {
    await send("unlock", {}, token.trim());
    localStorage.token = token.trim();
  });
}

/** Show a dialog until `submit` succeeds or it is cancelled, and return which. */
function ask(name, values, series, submit) {
  const dialog = $(`${name}-dialog`);
  const [form, problem, about] = ["form", ".error", "b"].map((part) => dialog.querySelector(part));
  for (const [field, value] of Object.entries(values)) form.elements[field].value = value;
  for (const zone of dialog.querySelectorAll(".zone")) setText(zone, timezone);
  if (about) setText(about, series);
  setText(problem, "");
  dialog.returnValue = "";
  dialog.querySelector("[type=button]").onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = true;
    const error = await submit(Object.fromEntries(new FormData(form))).catch((error) => error);
    form.ariaBusy = false;
    error ? setText(problem, error.message) : dialog.close("done");
  };
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "done", form.reset());
  });
}

function withDialog(name, values, body, done) {
  $(name).onclick = async () => {
    const own = subject;
    if (!(await unlocked())) return;
    if (await ask(name, values(own), own.series, (given) => send(name, { ...body(own), ...given }))) tell(own, done, "good");
  };
}

function judge(is_real, done) {
  const { alert, verdict } = subject.incident;
  if (verdict === is_real) act("undo", { id: alert.id }, "The verdict is taken back.");
  else act("verdict", { id: alert.id, is_real }, `${done} Press it again to undo.`);
}

function missedTimes() {
  const now = Date.now() / 1000;
  const [since, until] = chosenTimes() ?? [now - 600, now];
  return { since: localStamp(since), until: localStamp(Math.ceil(until)) };
}

$("real").onclick = () => judge(true, "Noted as a real fault.");
$("false").onclick = () => {
  const isRule = ["limit", "forecast"].includes(subject.incident.alert.kind);
  judge(false, `Noted as a false alarm. ${isRule ? "The limit is a rule, and still holds." : "Its like will not page again, though a far worse one will."}`);
};
withDialog("mute", ({ series }) => ({ glob: series, duration: "2h" }), () => ({}), "Muted. It is listed below, to undo.");
withDialog("miss", missedTimes, ({ series }) => ({ series }), "Reported. It is listed below, to undo.");
withDialog("accept", () => ({}), ({ incident }) => ({ id: incident.alert.id }), "Accepted as the new normal.");
withDialog("reset", () => ({}), ({ series }) => ({ series }), "Reset. The series starts afresh.");
$("access").onclick = async () => {
  localStorage.token ? delete localStorage.token : await unlocked();
  showAccess(access);
};
