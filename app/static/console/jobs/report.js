// A fit's report, on the page of its job and on that of its model.

import { Objective } from "../charts/curves.js";
import { Intervals } from "../charts/intervals.js";
import { anything, percent, points } from "../lib/format.js";
import { html } from "../lib/view.js";
import { verdictLook } from "../models/labels.js";
import { Card } from "../ui/layout.js";
import { Finding, Warnings } from "../ui/states.js";
import { Tasks } from "./tasks.js";

const ESTIMATES = {
  source: { name: "Source", note: "as it stands", colour: "other" },
  target_only: { name: "Target only", note: "without the source" },
  dtc: { name: "DTC", note: "on its own" },
  adapted: { name: "Adapted", note: "the result", colour: "accent" },
};

/** `fallback` leads a report that has no verdict. */
export function Report({ report, fallback }) {
  return html`
    ${report.verdict ? html`<${Verdict} ...${report} />` : fallback}
    <${Warnings} texts=${report.warnings} />
    ${
      report.tasks?.length > 0 &&
      html`<${Tasks} tasks=${report.tasks}
      atoms=${report.atoms ?? []} />`
    }`;
}

function Verdict({ verdict, advice, estimates, difference }) {
  const rows = Object.entries(ESTIMATES)
    .filter(([name]) => estimates?.[name])
    .map(([name, about]) => ({ ...estimates[name], ...about }));
  return html`<section class="card" aria-label="Verdict">
    <div class="verdict">
      <${Finding} ...${verdictLook(verdict)}>${advice}<//>
      ${
        difference &&
        html`<p class="gain">
        <strong>${points(difference.accuracy)} points</strong>
        <span class="hint">
          ${points(difference.low)} to ${points(difference.high)} against the source
        </span>
      </p>`
      }
    </div>
    ${
      rows.length > 0 &&
      html`
      <${Intervals} rows=${rows} />
      <p class="hint">
        Each labelled bag was scored by models that had not seen it. Ranges are 95% intervals.
      </p>`
    }
  </section>`;
}

export function ObjectiveCard({ values, ofPart }) {
  if (!(values?.length > 1)) return null;
  const solver = ofPart ? "the DTC part" : "the solver";
  return html`<${Card} title="Objective" note="What ${solver} minimises, round by round.">
    <${Objective} values=${values} />
  <//>`;
}

/** How a fit was set and how it ended, as the items of `Facts`. */
export function fitFacts(params, report) {
  const { converged, threshold } = report ?? {};
  return [
    converged != null && ["Converged", anything(converged)],
    threshold && ["Recall reached", percent(threshold.recall)],
    threshold && ["Specificity", percent(threshold.specificity)],
    ...Object.entries(params ?? {})
      .filter(([, value]) => value != null)
      .map(([name, value]) => [html`<code>${name}</code>`, anything(value)]),
  ];
}
