// What the labels say of an adaptation, and on which bags that rests.

import { Intervals } from "../charts/intervals.js";
import { count, plural, points } from "../lib/format.js";
import { html } from "../lib/view.js";
import { verdictLook } from "../models/labels.js";
import { Finding } from "../ui/states.js";

const ESTIMATES = {
  start: {},
  source: { name: "Source", note: "as it stands", colour: "other" },
  target_only: { name: "Target only", note: "without the source" },
  dtc: { name: "DTC", note: "on its own" },
  with_external_scores: { name: "With your model", note: "if it ran as well" },
  adapted: { name: "Adapted", note: "the result", colour: "accent" },
};
const OF_ROUNDS = {
  start: { name: "Start", note: "before these rounds", colour: "other" },
  source: { name: "Source", note: "the round before" },
};
const NO_LABELS =
  "No label has tested this model, so it may be better or worse than its source. A few will tell.";

export function Verdict({ report }) {
  const { verdict, estimates, difference, difference_from_external: cost } = report;
  const overall = report.difference_from_start;
  const names = overall ? { ...ESTIMATES, ...OF_ROUNDS } : ESTIMATES;
  const rows = Object.entries(names)
    .filter(([name]) => estimates?.[name])
    .map(([name, about]) => ({ ...estimates[name], ...about }));
  // The verdict is about this round alone, which seldom shows a gain of its own.
  const look =
    overall?.low > 0 && verdict !== "worse"
      ? { ...verdictLook("helped"), title: "Adapting helped, over all rounds" }
      : verdictLook(verdict);
  const advice = verdict === "unverified" && report.n_labels === 0 ? NO_LABELS : report.advice;
  return html`<section class="card" aria-label="Verdict">
    <div class="verdict">
      <${Finding} ...${look}>${advice}<//>
      ${
        difference &&
        html`<p class="gain">
        <strong>${points((overall ?? difference).accuracy)} points</strong>
        <span class="hint">
          ${span(overall ?? difference)} ${overall ? "over all rounds" : "against the source"}
        </span>
        ${overall && html`<span class="hint">${points(difference.accuracy)} in this round</span>`}
      </p>`
      }
    </div>
    ${rows.length > 0 && html`<${Intervals} rows=${rows} /><p class="hint">${basis(report)}</p>`}
    ${
      cost &&
      html`<p class="hint">
      Standing alone changes accuracy by ${points(cost.accuracy)} points (${span(cost)}).
    </p>`
    }
  </section>`;
}

const span = ({ low, high }) => `${points(low)} to ${points(high)}`;

/** A report without `n_seen` is older than the check for seen bags, so it claims nothing. */
function basis({ n_labels: nLabels, n_tested: nTested, n_seen: nSeen, ...report }) {
  const tested = nTested === nLabels ? "" : `${count(nTested)} of `;
  const start = report.started_from
    ? `, so this round began again from ${report.started_from}`
    : "";
  return [
    nSeen == null
      ? "It was not checked whether the source had been fitted on these bags."
      : `Tested on ${tested}${plural(nLabels, "labelled bag")}, each held out in turn.`,
    nSeen > 0 &&
      `The source had already been fitted on ${count(nSeen)} of the labelled bags${start}.`,
    report.weighted_to_site && "The figures are weighted to the site's mix of bags.",
    "Ranges are 95% intervals.",
  ]
    .filter(Boolean)
    .join(" ");
}
