// Where a model decides, and which bags it leaves to a person.

import { percent, plural, wholePercent } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Badge, Card, Figures } from "../ui/layout.js";

export function OperatingPoint({ report: { threshold, review, params = {} } }) {
  if (!threshold && !review) return null;
  return html`<div class="columns">
    ${threshold && html`<${Threshold} threshold=${threshold} params=${params} />`}
    ${review && html`<${Review} review=${review} params=${params} />`}
  </div>`;
}

function Threshold({ threshold, params }) {
  const goals = ["recall", "specificity"]
    .filter((goal) => params[`min_${goal}`] != null)
    .map((goal) => `a ${goal} of at least ${percent(params[`min_${goal}`])}`);
  const positive = params.positive_label == null ? "" : ` for “${params.positive_label}”`;
  const figures = [
    ["Recall", percent(threshold.recall)],
    ["Specificity", percent(threshold.specificity)],
    threshold.probability != null && ["From probability", percent(threshold.probability)],
  ];
  return html`<${Card} title="Threshold" actions=${html`<${Assured} ...${threshold} />`}
    note="Asked${positive}: ${goals.join(" and ")}. The figures are from held-out bags.">
    <${Figures} items=${figures} />
  <//>`;
}

function Review({ review, params }) {
  const goal = `at most ${percent(params.max_error)} wrong among the bags that it answers`;
  const figures = [
    ["Answered", wholePercent(review.kept)],
    ["Error among them", percent(review.error)],
    ["Review below", review.min_probability == null ? "always" : percent(review.min_probability)],
  ];
  return html`<${Card} title="Review by a person" actions=${html`<${Assured} ...${review} />`}
    note="Asked: ${goal}. From ${plural(review.n_bags, "held-out bag")}.">
    <${Figures} items=${figures} />
  <//>`;
}

function Assured({ assured }) {
  return assured
    ? html`<${Badge} tone="good">Assured<//>`
    : html`<${Badge} tone="warn">Not assured<//>`;
}
