// Starts the parts of the page, each of which keeps itself up to date.

import "./cards.js";
import "./feedback.js";
import "./incidents.js";
import { showAccess } from "./actions.js";
import { poll, refreshAll } from "./api.js";
import { follow } from "./detail.js";
import { $ } from "./dom.js";
import { chosen } from "./route.js";
import { showStatus } from "./status.js";

poll("live.json", () => ({}), (view) => {
  showStatus(view);
  if (view) showAccess(view.access);
});

function navigate() {
  // On a narrow screen, what a link chose comes first.
  document.body.classList.toggle("linked", Boolean(chosen()));
  follow();
  refreshAll();
  if ($("detail").getBoundingClientRect().top < 0) $("detail").scrollIntoView();
}

window.onhashchange = navigate;
document.onvisibilitychange = refreshAll;
navigate();
