// The small ways in which a model appears on other pages.

import { path } from "../lib/api.js";
import { words } from "../lib/format.js";
import { useReply } from "../lib/hooks.js";
import { modelLink } from "../lib/router.js";
import { html } from "../lib/view.js";
import { Badge } from "../ui/layout.js";

/** The service words a verdict. These are only its colour and its icon. */
const LOOKS = new Map([
  ["helped", { tone: "good", icon: "check" }],
  ["no_gain", { icon: "equal" }],
  ["worse", { tone: "bad", icon: "down" }],
]);

export const verdictLook = (verdict) => LOOKS.get(verdict) ?? { tone: "warn", icon: "alert" };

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
