// The words and colours for states.

const ENDINGS = { recovered: "good", new_normal: "good" };

export const kindTone = (kind) => (kind === "forecast" ? "warn" : "bad");

export function incidentPill({ alert, is_open }) {
  if (is_open) return [alert.kind, kindTone(alert.kind)];
  return [(alert.reason ?? "exceedance").replace("_", " "), ENDINGS[alert.reason]];
}

export function verdictPill({ alert, verdict }) {
  if (verdict === null || (!verdict && alert.reason === "false_alarm")) return [];
  return [verdict ? "real fault" : "false alarm", "info"];
}

/** For a series that is not in trouble, `calm` is what to say instead. */
export function seriesPill({ incidents, muted, latest, is_channel, is_paused, is_elsewhere }, calm = []) {
  if (!incidents) return ["state not known yet", "warn"];
  if (incidents.length) return [incidents.join(", "), incidents.some((kind) => kindTone(kind) === "bad") ? "bad" : "warn"];
  if (muted) return ["muted", "info"];
  if (is_elsewhere) return ["no open incident"];
  if (is_paused) return ["paused"];
  if (is_channel) return calm.length ? ["scored with its other channels"] : [];
  if (latest.score === null) return ["not scored"];
  return latest.score > (latest.threshold ?? Infinity) ? ["over threshold", "warn"] : calm;
}
