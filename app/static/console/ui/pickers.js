// Choosing a stored model or data set.

import { path } from "../lib/api.js";
import { count, datasetName, labelled, plural } from "../lib/format.js";
import { useAll } from "../lib/hooks.js";
import { html, useMemo, useState } from "../lib/view.js";
import { Input, Select } from "./fields.js";
import { Problem } from "./states.js";

export const useModels = () => useAll({ path: "models" });
export const useDatasets = () => useAll({ path: "datasets" });

export function versionName({ version, aliases }) {
  return [`v${version}`, ...aliases].join(" · ");
}

/** `value` is a reference, and `models` comes from `useModels`. */
export function ModelPicker({ label = "Model", models, value = "", onChange }) {
  const [name] = value.split(":");
  const latest = models.data?.find((model) => model.name === name);
  const versions = useAll(latest && { path: path`models/${name}/versions` });
  const names = useMemo(
    () => (models.data ?? []).map((model) => model.name).sort(new Intl.Collator().compare),
    [models.data],
  );
  if (models.error?.status === 403) return html`<${TypedModel} ...${{ label, value, onChange }} />`;
  if (models.error) return html`<${Problem} error=${models.error} onRetry=${models.reload} />`;
  const pick = (chosen) => onChange(models.data.find((model) => model.name === chosen)?.ref);
  const refs = (versions.data ?? []).map((model) => [model.ref, versionName(model)]);
  return html`<div class="model-picker">
    <${Select} label=${label} value=${name} onChange=${pick}
      options=${including(name, [prompt(models, "model"), ...names.map((own) => [own, own])])} />
    <${Select} label="Version" aria-label="${label} version" value=${value} onChange=${onChange}
      disabled=${!latest}
      options=${including(value, refs, value.split(":")[1] ?? (value && "latest"))} />
  </div>`;
}

function TypedModel({ label, value, onChange }) {
  const [typed, setTyped] = useState(value);
  const settle = (event) => onChange(event.target.value.trim());
  return html`<${Input} label=${label} placeholder="name:alias" value=${typed} onChange=${setTyped}
    onBlur=${settle} onKeyDown=${(event) => event.key === "Enter" && settle(event)}
    hint="This key cannot list models: type a name, and press Enter." />`;
}

export function DatasetPicker({ label = "Data set", datasets, value = "", onChange }) {
  if (datasets.error)
    return html`<${Problem} error=${datasets.error} onRetry=${datasets.reload} />`;
  const options = (datasets.data ?? []).map((dataset) => [
    dataset.id,
    `${datasetName(dataset)} · ${plural(dataset.n_bags, "bag")}, ${count(labelled(dataset))} labelled`,
  ]);
  return html`<${Select} label=${label} value=${value} onChange=${onChange}
    options=${including(value, [prompt(datasets, "data set"), ...options])} />`;
}

function prompt(list, noun) {
  if (list.busy) return ["", "Loading…"];
  return ["", list.data.length ? `Choose a ${noun}…` : `No ${noun}s yet`];
}

/** A link may name something that the list lacks, or does not have yet. */
function including(value, options, text = value) {
  return options.some(([own]) => own === value) ? options : [...options, [value, text]];
}
