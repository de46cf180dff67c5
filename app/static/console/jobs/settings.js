// The last step of a job's form: the name, the method, and the options that few will need.

import { some } from "../lib/format.js";
import { classesOf, newLabels } from "../lib/labels.js";
import { choose, go, link, objectIn } from "../lib/router.js";
import { html, useState } from "../lib/view.js";
import { nameFromFile, NameInput, NameInUse, nameOfAdaptation } from "../models/name.js";
import { RequestForm } from "../ui/actions.js";
import { Disclosure, Select } from "../ui/fields.js";
import { METHODS, METHODS_OF, methodName } from "./methods.js";
import { Goals, InheritedGoals, NewClasses, Standalone, Tuning } from "./options.js";
import { goalsOf, readParams } from "./params.js";
import { verbOf } from "./status.js";

const MORE = "Class shares, a recall to reach, review by a person, and more.";

/** `source` and `dataset` describe those that `query` names, once they have come. */
export function JobSettings({ kind, query, source, dataset, models, unready }) {
  const [open, setOpen] = useState(query.method === "calibrate");
  const typed = objectIn(query.params);
  const change = (changes) => choose({ params: JSON.stringify({ ...typed, ...changes }) });
  const bind = (name) => ({
    value: typed[name] ?? undefined,
    onChange: (value) => change({ [name]: value }),
  });
  const bindField = (name) => ({
    value: query[name],
    onChange: (value) => choose({ [name]: value }),
  });
  const key = METHODS_OF[kind].find((own) => own === query.method) ?? METHODS_OF[kind][0];
  const method = METHODS.get(key);
  const classes = classesOf(source, dataset);
  const positive = typed.positive_label ?? source?.report?.params?.positive_label ?? classes[1];
  const { params, fault } = readParams({ ...typed, positive_label: positive }, method, classes);
  const name = query.name ?? proposedName(kind, source, dataset, models);
  const json = {
    source: source && query.source,
    dataset: query.dataset,
    name,
    method: key,
    params,
    seed: query.seed ? Number(query.seed) : undefined,
    description: query.description || undefined,
  };
  const set = Object.keys(params ?? {});
  return html`<${RequestForm} request=${{ path: kind, json }} unready=${unready || fault}
    to="${kind} a model" label=${verbOf({ kind, method: key })}
    onDone=${(job) => go(link(`jobs/${job.id}`))}>
    <div class="fields">
      <${NameInput} label="Name of the result" ...${bindField("name")} value=${name} />
      <${Select} label="Method" hint=${method.about} ...${bindField("method")} value=${key}
        options=${METHODS_OF[kind].map((own) => [own, methodName(own)])} />
    </div>
    <${NameInUse} name=${name} models=${models} />
    ${
      key === "auto" &&
      html`
      <${NewClasses} labels=${newLabels(source, dataset)} ...${bind("new_classes")} />
      ${source?.needs_external_scores && html`<${Standalone} ...${bind("standalone")} />`}`
    }
    <${InheritedGoals} goals=${goalsOf(source)} params=${typed} onChange=${change} />
    <div>
      <${Disclosure} open=${open} onChange=${setOpen}>More options<//>
      ${
        !open &&
        html`<p class="hint">
        ${set.length ? `Set: ${some(set)}.` : MORE}
      </p>`
      }
    </div>
    ${
      open &&
      html`
      <${Goals} ...${{ bind, classes, positive }} />
      <${Tuning} ...${{ bind, bindField, method }} />`
    }
  <//>`;
}

function proposedName(kind, source, dataset, models) {
  if (!dataset) return "";
  if (kind === "train") return nameFromFile(dataset.name ?? "", models);
  return source ? nameOfAdaptation(source, dataset, models) : "";
}
