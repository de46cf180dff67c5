// The estimate after each round of labelling, to see when more labels stop paying.

import { Trend } from "../charts/trend.js";
import { path } from "../lib/api.js";
import { count, interval, percent, plural } from "../lib/format.js";
import { useAll } from "../lib/hooks.js";
import { html } from "../lib/view.js";
import { Card } from "../ui/layout.js";

const NOTE =
  "The estimated accuracy and its 95% interval. " +
  "Stop when it is high and narrow enough, or no longer moves.";

/** Rounds are a model's ancestors and earlier versions that were adapted to the same data set. */
function roundsOf(model, versions) {
  const earlier = versions.filter(({ version }) => version <= model.version);
  // Both lists have the newest first, and rounds with equally many labels must keep their order.
  const others = model.lineage.filter(({ ref }) => !earlier.some((own) => own.ref === ref));
  const all = [...earlier, ...others].toReversed();
  return all
    .filter((own) => own.dataset === model.dataset && own.estimate && own.n_labels)
    .sort((a, b) => a.n_labels - b.n_labels || a.revision - b.revision);
}

export function Rounds({ model }) {
  const isAdapted = model?.source && model.dataset;
  const versions = useAll(isAdapted && { path: path`models/${model.name}/versions` });
  const rounds = versions.data ? roundsOf(model, versions.data) : [];
  if (rounds.length < 2) return null;
  const points = rounds.map(({ ref, n_labels: x, estimate }) => ({
    ...estimate,
    x,
    text: `${ref}, ${plural(x, "label")}: ${percent(estimate.accuracy)} (${interval(estimate)})`,
  }));
  return html`<${Card} title="Over the rounds" note=${NOTE}>
    <${Trend} label="Accuracy against labels" points=${points}
      x=${{ title: "Labels", min: 0, ticks: { precision: 0, callback: count } }} />
  <//>`;
}
