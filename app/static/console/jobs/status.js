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

export const verbOf = ({ kind, method }) => words(method === "calibrate" ? method : kind);

export const jobTitle = (job) => `${verbOf(job)} ${job.source ?? job.name}`;
