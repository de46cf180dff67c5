import { Bars } from "../charts/bars.js";
import { Histogram } from "../charts/curves.js";
import { path } from "../lib/api.js";
import { anything, count, datasetName, labelled, moment, plural, words } from "../lib/format.js";
import { useReply } from "../lib/hooks.js";
import { go, link } from "../lib/router.js";
import { html, useMemo, useState } from "../lib/view.js";
import { Delete } from "../ui/actions.js";
import { Card, Facts, Figures, Page } from "../ui/layout.js";
import { PendingPage, Warnings } from "../ui/states.js";
import { AgainstModel } from "./against.js";

const PARENT = { title: "Data sets", href: link("datasets") };
const MARKS = new Map([
  [",", "comma"],
  [";", "semicolon"],
  [".", "point"],
  ["\t", "tab"],
  [" ", "space"],
]);

export function DatasetPage({ id, query }) {
  const reply = useReply({ path: path`datasets/${id}` });
  const [cameForShift] = useState(Boolean(query.model));
  const dataset = reply.data;
  if (!dataset) return html`<${PendingPage} from=${reply} title="Data set" parent=${PARENT} />`;
  const actions = html`
    ${
      labelled(dataset) > 0 &&
      html`
      <a class="button primary"
        href=${link("jobs/new", { dataset: id, source: query.model })}>Adapt to it</a>
      <a class="button" href=${link("jobs/new", { kind: "train", dataset: id })}>Train on it</a>`
    }
    <a class="button" href=${link("predict", { dataset: id, model: query.model })}>Predict</a>
    <${Delete} path=${path`datasets/${id}`} what="this data set" onDone=${() => go(PARENT.href)}>
      Its bags are erased for good. Models that were fitted on it stay.
    <//>`;
  const figures = [
    ["Bags", count(dataset.n_bags)],
    ["Labelled", count(labelled(dataset))],
    ["Instances", count(dataset.n_instances)],
    ["Features", count(dataset.n_features)],
    dataset.n_groups && ["Groups", count(dataset.n_groups)],
  ];
  const against = html`<${AgainstModel} dataset=${dataset} model=${query.model} />`;
  return html`<${Page} title=${datasetName(dataset)} parent=${PARENT} actions=${actions}
    lead=${html`<code>${id}</code> · added ${moment(dataset.created_at)}`}>
    <${Warnings} texts=${dataset.warnings} />
    <${Card}><${Figures} items=${figures} /><//>
    ${cameForShift && against}
    <div class="columns">
      <${Counts} title="Class balance" counts=${dataset.label_counts} by="label"
        note="Bags of each label; ${count(dataset.n_unlabelled)} have none." />
      <${Sizes} sizes=${dataset.bag_sizes} />
      ${
        dataset.task_counts.length > 0 &&
        html`<${Counts} title="Tasks" counts=${dataset.task_counts}
        by="task" note="Bags of each task or site." />`
      }
    </div>
    <${Reading} dataset=${dataset} />
    ${!cameForShift && against}
  <//>`;
}

function Counts({ title, note, counts, by }) {
  const rows = useMemo(() => counts.map((row) => ({ name: row[by], value: row.count })), [counts]);
  return html`<${Card} title=${title} note=${rows.length ? note : "No bag has a label."}>
    <${Bars} label=${title} rows=${rows} format=${count} />
  <//>`;
}

function Sizes({ sizes: { min, median, max, histogram } }) {
  const note =
    min === max
      ? `Every bag has ${plural(min, "instance")}.`
      : `From ${count(min)} to ${count(max)} instances; the median is ${count(median)}.`;
  return html`<${Card} title="Bag sizes" note=${note}><${Histogram} bins=${histogram} /><//>`;
}

function Reading({ dataset }) {
  const shown = (value) => MARKS.get(value) ?? anything(value);
  const items = [
    ["Format", dataset.format],
    ...Object.entries(dataset.reading).map(([name, value]) => [words(name), shown(value)]),
    ["Storage", dataset.sparse ? "sparse" : "dense"],
    ["Feature names", anything(dataset.has_feature_names)],
    ["Coordinates", anything(dataset.has_coords)],
    ["Encoder", dataset.feature_space],
  ];
  return html`<${Card} title="How it was read"
    note="If something is not as you meant it, upload the file again with reading options.">
    <${Facts} items=${items} />
  <//>`;
}
