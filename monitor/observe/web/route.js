// What the URL chooses: #incident=ID or #series=NAME.

export const linkTo = (choice) => `#${new URLSearchParams(choice)}`;

export function chosen() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (given.has("incident")) return { incident: given.get("incident") };
  return given.has("series") ? { series: given.get("series") } : null;
}
