// A fit's report, on the page of its job and on that of its model.

import { Objective } from "../charts/curves.js";
import { anything } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Card } from "../ui/layout.js";
import { Warnings } from "../ui/states.js";
import { Changes } from "./changes.js";
import { OperatingPoint } from "./operating-point.js";
import { Tasks } from "./tasks.js";
import { Verdict } from "./verdict.js";

/** `fallback` leads a report that has no verdict, and `children` follow the warnings. */
export function Report({ report, fallback, children }) {
  const { verdict, changes, classes, tasks, atoms } = report;
  return html`
    ${verdict ? html`<${Verdict} report=${report} />` : fallback}
    <${Warnings} texts=${report.warnings} />
    <${OperatingPoint} report=${report} />
    ${children}
    ${changes && html`<${Changes} changes=${changes} classes=${classes} />`}
    ${tasks?.length > 0 && html`<${Tasks} tasks=${tasks} atoms=${atoms ?? []} />`}`;
}

export function ObjectiveCard({ values, ofPart }) {
  if (!(values?.length > 1)) return null;
  const solver = ofPart ? "the DTC part" : "the solver";
  return html`<${Card} title="Objective" note="What ${solver} minimises, step by step.">
    <${Objective} values=${values} />
  <//>`;
}

/** How a fit was set and how it ended, as the items of `Facts`. */
export function fitFacts(params, report) {
  const { converged, inherited } = report ?? {};
  const origin = (name) => (inherited?.includes?.(name) ? ", as the source" : "");
  return [
    converged != null && ["Converged", anything(converged)],
    ...Object.entries(params ?? {})
      .filter(([, value]) => value != null && value !== false)
      .map(([name, value]) => [html`<code>${name}</code>`, anything(value) + origin(name)]),
  ];
}
