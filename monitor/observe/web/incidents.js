// The history. Incidents that began together are one row, which shows the first to move.

import { poll } from "./api.js";
import { currentLink, suggest } from "./detail.js";
import { $, fill, setPill, setText, showPager } from "./dom.js";
import { formatTime, seconds, whole } from "./format.js";
import { linkTo } from "./route.js";
import { showOpen } from "./status.js";
import { incidentPill, verdictPill } from "./wording.js";

const asked = { offset: 0, group: null, member_offset: 0 };
const search = () => $("incident-search").value;
const refresh = poll("incidents.json", () => ({ ...asked, search: search(), open_only: $("open-only").checked }), show);

function ask(changes) {
  Object.assign(asked, changes);
  refresh();
}

function show(view) {
  if (!view) return;
  const { groups, members, problem } = view;
  const isFiltered = search().trim() || $("open-only").checked;
  $("groups").dataset.empty = problem ?? (isFiltered ? "No incident matches." : "No incidents so far.");
  if (!isFiltered && !groups.offset) suggest({ incident: groups.items[0]?.first.alert.id });
  showOpen({ group: view.open_count });
  fill($("groups"), "group", groups.items, (group) => group.id, (row, group) => {
    const [first, more, others, pager] = row.children;
    const isExpanded = group.id === view.group && group.size > 1;
    showIncidents(first, [group.first]);
    more.hidden = group.size === 1;
    more.ariaExpanded = isExpanded;
    more.dataset.tone = group.open ? "bad" : "";
    const state = group.open === group.size ? "all open" : group.open ? `${whole(group.open)} open` : "all ended";
    setText(more, `First of ${whole(group.size)}${group.shared && ` on ${group.shared}`} · ${state}`);
    more.onclick = () => ask({ group: isExpanded ? null : group.id, member_offset: 0 });
    showIncidents(others, isExpanded ? members.items.filter(({ alert }) => alert.id !== group.first.alert.id) : []);
    pager.hidden = !isExpanded;
    if (isExpanded) showPager(pager, members, (member_offset) => ask({ member_offset }));
  });
  showPager($("groups-pager"), groups, (offset) => ask({ offset }, ($("groups").scrollTop = 0)));
}

function showIncidents(list, incidents) {
  fill(list, "incident", incidents, ({ alert }) => alert.id, (row, incident) => {
    const [state, verdict, time, summary] = row.children;
    setPill(state, ...incidentPill(incident));
    setPill(verdict, ...verdictPill(incident));
    setText(time, incident.fired.since ? formatTime(seconds(incident.fired.since)) : "");
    setText(summary, incident.fired.summary);
    row.href = linkTo({ incident: incident.alert.id });
    row.ariaCurrent = row.hash === currentLink();
  });
}

$("incident-search").oninput = $("open-only").onchange = () => ask({ offset: 0, member_offset: 0 });
