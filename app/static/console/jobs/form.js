// Starting a job, step by step.

import { DatasetUpload } from "../datasets/upload.js";
import { plural } from "../lib/format.js";
import { choose, link } from "../lib/router.js";
import { html } from "../lib/view.js";
import { ModelUpload } from "../models/upload.js";
import { DialogButton } from "../ui/dialog.js";
import { Switch } from "../ui/fields.js";
import { Icon } from "../ui/icon.js";
import { Page } from "../ui/layout.js";
import { DatasetPicker, ModelPicker, useDatasets, useModels } from "../ui/pickers.js";
import { Warnings } from "../ui/states.js";
import { JobSettings } from "./settings.js";

const KINDS = [
  ["adapt", "Adapt a model"],
  ["train", "Train a new model"],
];

export function NewJobPage({ query }) {
  const kind = query.kind === "train" ? "train" : "adapt";
  const actions = html`<${Switch} label="Kind of job" options=${KINDS} value=${kind}
    onChange=${(chosen) => choose({ kind: chosen })} />`;
  return html`<${Page} narrow title="New job" parent=${{ title: "Jobs", href: link("jobs") }}
    actions=${actions}>
    <${JobForm} key=${kind} kind=${kind} query=${query} />
  <//>`;
}

export function JobForm({ kind, query }) {
  const [models, datasets] = [useModels(), useDatasets()];
  const adapting = kind === "adapt";
  const given = { source: adapting ? query.source : undefined, dataset: query.dataset };
  const dataset = datasets.data?.find(({ id }) => id === given.dataset);
  const lacking = [
    adapting && !given.source && "a source model",
    !given.dataset && "the bags",
  ].filter(Boolean);
  return html`<ol class="steps card">
    ${adapting && html`<${SourceStep} models=${models} source=${given.source} />`}
    <${BagsStep} datasets=${datasets} dataset=${dataset} ...${{ given, adapting }} />
    <${Step} title=${adapting ? "Adapt" : "Train"}>
      <${JobSettings} kind=${kind} given=${given} models=${models.data ?? []}
        dataset=${dataset}
        unready=${lacking.length > 0 && `Choose ${lacking.join(" and ")} first.`} />
    <//>
  </ol>`;
}

function SourceStep({ models, source }) {
  const pick = (ref) => choose({ source: ref });
  return html`<${Step} title="Source model" note="The model that works at the first site."
    done=${source}>
    ${
      models.data?.length !== 0 &&
      html`<${ModelPicker} models=${models} value=${source}
      onChange=${pick} />`
    }
    <div class="row">
      <${ModelUpload} onDone=${(model) => (models.reload(), pick(model.ref))} />
      <a class="button" href=${link("jobs/new", { kind: "train" })}>Train one from bags</a>
    </div>
  <//>`;
}

function BagsStep({ datasets, dataset, given, adapting }) {
  const pick = (id) => choose({ dataset: id });
  const about = adapting
    ? { title: "Target bags", note: "Bags from the new site. A few dozen labels are a good start." }
    : { title: "Training bags", note: "Labelled bags, of two classes or more." };
  return html`<${Step} ...${about} done=${dataset}>
    ${
      datasets.data?.length !== 0 &&
      html`<${DatasetPicker} datasets=${datasets}
      value=${given.dataset} onChange=${pick} />`
    }
    <${Warnings} texts=${dataset?.warnings} />
    <div class="row">
      <${DialogButton} icon="upload" label="Upload bags" title="Upload bags" wide>
        ${(close) => html`<${DatasetUpload}
          onDone=${({ id }) => (close(), datasets.reload(), pick(id))} />`}
      <//>
      ${
        dataset &&
        html`<span class="hint">
        ${`${plural(dataset.label_counts.length, "class", "classes")}, `}
        ${`${plural(dataset.n_features, "feature")} · `}
        <a href=${link(`datasets/${dataset.id}`, { model: given.source })}>
          ${given.source ? "See the shift" : "See how it was read"}
        </a>
      </span>`
      }
    </div>
  <//>`;
}

function Step({ title, note, done, children }) {
  return html`<li class=${done ? "done" : ""}>
    <span class="mark">${done && html`<${Icon} name="check" />`}</span>
    <div class="stack">
      <div><h2>${title}</h2>${note && html`<p class="hint">${note}</p>`}</div>
      ${children}
    </div>
  </li>`;
}
