import { wholePercent, words } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Badge } from "../ui/layout.js";

const TONES = new Map([
  ["running", "live"],
  ["succeeded", "good"],
  ["failed", "bad"],
]);

export function Status({ job: { status, progress } }) {
  const share = status === "running" ? ` ${wholePercent(progress)}` : "";
  return html`<${Badge} tone=${TONES.get(status)}>${words(status) + share}<//>`;
}

export function jobTitle(job) {
  return job.source ? `Adapt ${job.source}` : `${words(job.kind)} ${job.name}`;
}
