// The small ways in which a model appears on other pages.

import { path } from "../lib/api.js";
import { words } from "../lib/format.js";
import { useReply } from "../lib/hooks.js";
import { modelLink } from "../lib/router.js";
import { html } from "../lib/view.js";
import { Badge } from "../ui/layout.js";

const VERDICTS = new Map([
  ["helped", { tone: "good", icon: "check", title: "Adapting helped" }],
  ["no_gain", { icon: "equal", title: "No clear gain" }],
  ["worse", { tone: "bad", icon: "down", title: "Adapting made it worse" }],
  ["unverified", { tone: "warn", icon: "alert", title: "Adapted, but not yet tested" }],
  ["too_few_labels", { tone: "warn", icon: "alert", title: "Too few labels to tell" }],
]);

export function verdictLook(verdict) {
  return VERDICTS.get(verdict) ?? { icon: "alert", title: words(verdict) };
}

export function VerdictBadge({ verdict }) {
  return verdict && html`<${Badge} tone=${verdictLook(verdict).tone}>${words(verdict)}<//>`;
}

export function AliasBadges({ aliases }) {
  return aliases.map((alias) => html`<${Badge} tone="alias">${alias}<//>`);
}

/** Jobs and models outlive the versions that they name. */
export function ModelLink({ to }) {
  const { error } = useReply({ path: path`models/${to}` });
  if (error?.status === 404) return html`<span class="muted">${to} (deleted)</span>`;
  return html`<a href=${modelLink(to)}>${to}</a>`;
}
