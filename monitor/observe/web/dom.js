// Names and messages are other people's text, so they reach the page through textContent alone.

export const $ = (id) => document.getElementById(id);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setPill(element, text = "", tone = "") {
  setText(element, text);
  element.dataset.tone = tone;
}

/** Keep a child for each item's key, so that focus and clicks stay with their item. */
export function fill(parent, template, items, keyOf, update) {
  const old = new Map([...parent.children].map((child) => [child.key, child]));
  const children = items.map((item) => {
    const key = keyOf(item);
    const child = old.get(key) ?? Object.assign($(template).content.firstElementChild.cloneNode(true), { key });
    old.delete(key);
    return child;
  });
  for (const child of [...parent.children]) if (!children.includes(child)) child.remove();
  // Moving an element would take its focus away, so the others move around the one that has it.
  const anchor = children.findIndex((child) => child.contains(document.activeElement));
  const place = (child, next) => {
    if (child.parentNode !== parent || child.nextElementSibling !== next) parent.insertBefore(child, next);
  };
  for (let at = children.length - 1; at >= 0; at--) if (at !== anchor) place(children[at], children[at + 1] ?? null);
  children.slice(0, Math.max(anchor, 0)).reduceRight((next, child) => (place(child, next), child), children[anchor]);
  items.forEach((item, at) => update(children[at], item));
}

export function showLines(list, lines) {
  fill(list, "line", [...lines.entries()], ([at]) => at, (item, [, line]) => setText(item, line));
}

/** "25–48 of 5,000", with buttons that call `turn` with another offset. */
export function showPager(element, { offset, limit, total }, turn) {
  if (!element.children.length) element.append($("pager").content.cloneNode(true));
  const [label, previous, next] = element.children;
  const [first, last, all] = [offset + 1, Math.min(offset + limit, total), total].map((n) => n.toLocaleString("en"));
  element.hidden = total <= limit;
  setText(label, `${first}–${last} of ${all}`);
  for (const [button, to] of [[previous, offset - limit], [next, offset + limit]]) {
    button.ariaDisabled = to < 0 || to >= total;
    button.onclick = () => button.ariaDisabled === "false" && turn(to);
  }
}
