// Two versions side by side on one data set.

import { Reliability, Roc } from "../charts/curves.js";
import { Intervals } from "../charts/intervals.js";
import { path } from "../lib/api.js";
import { decimal, plural } from "../lib/format.js";
import { useReply } from "../lib/hooks.js";
import { choose } from "../lib/router.js";
import { html, useState } from "../lib/view.js";
import { Curl } from "../ui/actions.js";
import { Select } from "../ui/fields.js";
import { Card, Page } from "../ui/layout.js";
import { DatasetPicker, ModelPicker, useDatasets, useModels } from "../ui/pickers.js";
import { Empty, Placeholder, Problem, Warnings } from "../ui/states.js";
import { Confusion } from "./confusion.js";

export function ComparePage({ query: { a, b, dataset } }) {
  const [models, datasets] = [useModels(), useDatasets()];
  const sides = [useSide(a, dataset, "other"), useSide(b, dataset, "accent")].filter(Boolean);
  const ready = sides.filter((side) => side.data);
  const busy = sides.some((side) => side.busy);
  const flattered = sides
    .filter((side) => side.hasSeen)
    .map(({ name }) => `The model ${name} has learned from these bags, so its figures flatter it.`);
  return html`<${Page} title="Compare"
    lead="Two versions side by side, on labelled bags that neither has seen.">
    <${Card}>
      <div class="fields three">
        <${ModelPicker} label="First model" models=${models} value=${a}
          onChange=${(ref) => choose({ a: ref })} />
        <${ModelPicker} label="Second model" models=${models} value=${b}
          onChange=${(ref) => choose({ b: ref })} />
        <${DatasetPicker} datasets=${datasets} value=${dataset}
          onChange=${(id) => choose({ dataset: id })} />
      </div>
    <//>
    <${Warnings} texts=${flattered} />
    ${sides.map(
      (side) => html`<${Problem} title="${side.name} cannot be evaluated"
      error=${side.error} onRetry=${side.reload} />`,
    )}
    ${busy && html`<${Card}><${Placeholder} /><//>`}
    ${!busy && ready.length > 0 && html`<${Results} sides=${ready} />`}
    ${
      !sides.length &&
      html`<${Card}>
      <${Empty} title=${a || b ? "Choose a data set" : "Choose models and a data set"}>
        You will get each model's accuracy, confusion matrix, ROC curve and calibration.
      <//>
    <//>`
    }
  <//>`;
}

function useSide(model, dataset, colour) {
  const request = model && dataset && { path: "evaluate", json: { model, dataset } };
  const evaluation = useReply(request);
  const { data: info } = useReply(request && { path: path`models/${model}` });
  const hasSeen = info && [info, ...info.lineage].some((own) => own.dataset === dataset);
  return (
    request && { ...evaluation, request, hasSeen, colour, name: evaluation.data?.model ?? model }
  );
}

function Results({ sides }) {
  const rows = sides.map(({ data, name, colour }) => ({ ...data, name, colour }));
  const curl = html`<${Curl} request=${sides.map((side) => side.request)}
    to="evaluate the models" />`;
  return html`
    <${Card} title="Accuracy" actions=${curl}
      note="On ${plural(rows[0].n_bags, "labelled bag")}. Ranges are 95% intervals.">
      <${Intervals} rows=${rows} />
    <//>
    <div class="columns">${rows.map((row) => html`<${Confusion} ...${row} />`)}</div>
    <div class="columns"><${RocCard} rows=${rows} /><${CalibrationCard} rows=${rows} /></div>`;
}

function RocCard({ rows }) {
  const labels = [...new Set(rows.flatMap(({ roc }) => roc.map(({ label }) => String(label))))];
  const [chosen, setChosen] = useState(null);
  const label = labels.includes(chosen) ? chosen : labels[0];
  if (!labels.length)
    return html`<${Card} title="ROC" note="A curve needs bags of two classes." />`;
  const series = rows.flatMap(({ name, colour, roc }) =>
    roc
      .filter((curve) => String(curve.label) === label)
      .map(({ fpr, tpr }) => ({
        name,
        colour,
        points: fpr.map((x, place) => ({ x, y: tpr[place] })),
      })),
  );
  const picker =
    labels.length > 1 &&
    html`<div class="inline">
    <${Select} label="Class" value=${label} onChange=${setChosen}
      options=${labels.map((own) => [own, own])} />
  </div>`;
  return html`<${Card} title="ROC" note="Telling ${label} from the rest." actions=${picker}>
    <${Roc} series=${series} />
  <//>`;
}

function CalibrationCard({ rows }) {
  const series = rows
    .filter((row) => row.calibration)
    .map(({ name, colour, calibration, ece }) => ({
      name: `${name}, error ${decimal(ece)}`,
      colour,
      points: calibration.map((bin) => ({ x: bin.confidence, y: bin.accuracy, n: bin.count })),
    }));
  const lacking = rows
    .filter((row) => !row.calibration)
    .map((row) => `${row.name} gives no probabilities.`);
  return html`<${Card} title="Calibration"
    note=${lacking.join(" ") || "Below the diagonal, a model is too sure of itself."}>
    ${series.length > 0 && html`<${Reliability} series=${series} />`}
  <//>`;
}
