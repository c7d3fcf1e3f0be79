// Talking to the monitor.

import { setTimezone } from "./format.js";

const REFRESH_MS = 1000;
const PATIENCE_MS = 8000;
const pollers = [];

/** Fetch `path` every second, and give `show` the answer, or null. Return a way to ask at once. */
export function poll(path, query, show) {
  let timer;
  let requests = 0;
  async function refresh() {
    clearTimeout(timer);
    if (document.hidden) return;
    const [request, started] = [++requests, performance.now()];
    const given = Object.entries(query()).filter(([, value]) => value !== null && value !== undefined);
    const answer = await fetch(`${path}?${new URLSearchParams(given)}`, { signal: AbortSignal.timeout(PATIENCE_MS) })
      .then((response) => (response.ok ? response.json() : null))
      .catch(() => null);
    if (request !== requests) return;
    // A monitor that is slow to answer is asked less often.
    timer = setTimeout(refresh, Math.min(Math.max(REFRESH_MS, 3 * (performance.now() - started)), 5000));
    if (answer) setTimezone(answer.timezone);
    show(answer);
  }
  pollers.push(refresh);
  return refresh;
}

export const refreshAll = () => pollers.forEach((refresh) => refresh());

/** Send a command, and throw an error whose message is fit to show if it is refused. */
export async function send(command, body, token = localStorage.token) {
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const request = { method: "POST", headers, body: JSON.stringify(body), signal: AbortSignal.timeout(4 * PATIENCE_MS) };
  const response = await fetch(command, request).catch(() => {
    throw new Error("The monitor did not answer, so this may not have taken effect.");
  });
  if (response.status === 401) delete localStorage.token;
  refreshAll();
  if (!response.ok) throw new Error(await response.text());
}
