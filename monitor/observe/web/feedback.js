// The mutes, verdicts and misses that are in force, each with a way to undo it.

import { act, mayWrite } from "./actions.js";
import { poll } from "./api.js";
import { $, fill, setPill, setText, showPager } from "./dom.js";
import { formatSpan, formatTime } from "./format.js";
import { linkTo } from "./route.js";

let offset = 0;
const refresh = poll("feedback.json", () => ({ offset }), show);

const DESCRIBE = {
  mute: ({ glob, until }, now) => ["muted", glob, null, until ? `until ${formatTime(until)}, ${formatSpan(Math.max(until - now, 0))} more` : "until undone"],
  verdict: ({ id, is_real, series, since }) => [is_real ? "real fault" : "false alarm", series, { incident: id }, since ? `began ${formatTime(since)}` : ""],
  miss: ({ series, since, until }) => ["missed", series, { series }, `${formatTime(since)} to ${formatTime(until, since)}`],
};

function show(view) {
  if (!view) return;
  $("feedback").hidden = !view.given.total;
  fill($("given"), "entry", view.given.items, ([, { id }]) => id, (row, [kind, entry]) => {
    const [label, name, choice, when] = DESCRIBE[kind](entry, view.now);
    const [pill, link, note, undo, outcome] = row.children;
    setPill(pill, label, kind === "mute" ? "warn" : "info");
    setText(link, name);
    if (choice) link.href = linkTo(choice);
    setText(note, when);
    undo.hidden = !mayWrite();
    undo.ariaLabel = `Undo: ${label} ${name}`;
    undo.onclick = () => act("undo", { id: entry.id }, "", outcome).then(() => setText($("outcome"), ""));
  });
  showPager($("feedback-pager"), view.given, (to) => refresh((offset = to)));
}
