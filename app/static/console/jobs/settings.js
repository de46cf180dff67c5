// The last step of a job's form: the name, the method, and the options that few will need.

import { modelNameFrom } from "../lib/format.js";
import { go, link } from "../lib/router.js";
import { html, useState } from "../lib/view.js";
import { RequestForm } from "../ui/actions.js";
import { Disclosure, Input, NAME_RULE, Select } from "../ui/fields.js";
import { METHODS, METHODS_OF, methodName } from "./methods.js";

const WEIGHTS = [
  ["", "default"],
  ["balanced", "balanced"],
];

/** `given` has the job's `source` and `dataset`; `dataset` describes the latter. */
export function JobSettings({ kind, given, dataset, models, unready }) {
  const [values, setValues] = useState({ method: METHODS_OF[kind][0] });
  const [open, setOpen] = useState(false);
  const bind = (name) => ({
    value: values[name],
    onChange: (value) => setValues((old) => ({ ...old, [name]: value })),
  });
  const labels = dataset?.label_counts.map(({ label }) => label) ?? [];
  const name = values.name ?? given.source?.split(":")[0] ?? modelNameFrom(dataset?.name ?? "");
  const method = METHODS.get(values.method);
  const json = { ...given, name, method: values.method, ...optional(values, method, labels) };
  const hint = models.some((model) => model.name === name)
    ? "The result becomes this model's latest version. Aliases stay where they are."
    : "The result becomes the first version of a new model.";
  return html`<${RequestForm} request=${{ path: kind, json }} unready=${unready}
    to="${kind} a model"
    label=${kind === "adapt" ? "Adapt" : "Train"} onDone=${(job) => go(link(`jobs/${job.id}`))}>
    <div class="fields">
      <${Input} label="Name of the result" hint=${hint} ...${NAME_RULE} ...${bind("name")}
        value=${name} />
      <${Select} label="Method" hint=${method.about} ...${bind("method")}
        options=${METHODS_OF[kind].map((own) => [own, methodName(own)])} />
    </div>
    <div><${Disclosure} open=${open} onChange=${setOpen}>More options<//></div>
    ${open && html`<${Options} bind=${bind} method=${method} labels=${labels} />`}
  <//>`;
}

function Options({ bind, method, labels }) {
  const numeric = { type: "number", step: "any", min: 0 };
  return html`<div class="fields">
    <${Select} label="Class weights" options=${WEIGHTS} ...${bind("class_weight")}
      hint="Balanced makes a rare class count as much as a common one." />
    ${
      labels.length === 2 &&
      html`
      <${Input} label="Least recall" ...${numeric} max="1" ...${bind("min_recall")}
        hint="Move the threshold to find this share of one class, such as 0.95." />
      <${Select} label="Class to find" ...${bind("positive")} value=${bind("positive").value ?? "1"}
        hint="The class that the least recall is about."
        options=${labels.map((label, place) => [String(place), String(label)])} />`
    }
    ${Object.entries(method.params).map(
      ([name, hint]) => html`<${Input} key=${name} label=${name}
      hint=${hint} placeholder="chosen from the data" ...${numeric} ...${bind(name)} />`,
    )}
    <${Input} label="Seed" type="number" min="0" placeholder="0" ...${bind("seed")}
      hint="The same seed gives the same model." />
    <${Input} label="Description" ...${bind("description")} hint="A note to keep with the model." />
  </div>`;
}

/** The request's fields for the options that were filled in. */
function optional(values, method, labels) {
  const filled = Object.keys(method.params).filter((name) => values[name]);
  const params = Object.fromEntries(filled.map((name) => [name, Number(values[name])]));
  if (values.class_weight) params.class_weight = values.class_weight;
  if (values.min_recall && labels.length === 2) {
    params.min_recall = Number(values.min_recall);
    params.positive_label = labels[values.positive ?? 1];
  }
  return {
    params: Object.keys(params).length ? params : undefined,
    seed: values.seed ? Number(values.seed) : undefined,
    description: values.description || undefined,
  };
}
