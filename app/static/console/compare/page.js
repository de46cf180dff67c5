// Two versions side by side on one data set.

import { path } from "../lib/api.js";
import { useReply, useSettled } from "../lib/hooks.js";
import { classesOf } from "../lib/labels.js";
import { choose, objectIn } from "../lib/router.js";
import { html, useState } from "../lib/view.js";
import { Curl } from "../ui/actions.js";
import { Check, Disclosure } from "../ui/fields.js";
import { Card, Page } from "../ui/layout.js";
import { DatasetPicker, ModelPicker, useDatasets, useModels } from "../ui/pickers.js";
import { ClassShares, readShares } from "../ui/shares.js";
import { Empty, Placeholder, Problem, Warnings } from "../ui/states.js";
import { Results } from "./results.js";

export function ComparePage({ query }) {
  const { a, b, dataset } = query;
  const [models, datasets] = [useModels(), useDatasets()];
  const [open, setOpen] = useState(Boolean(query.shares));
  const first = useReply((a || b) && { path: path`models/${a || b}` });
  const stored = datasets.data?.find(({ id }) => id === dataset);
  const classes = classesOf(first.data, stored);
  const { shares, fault } = readShares(objectIn(useSettled(query.shares, 400)), classes);
  const by = stored?.n_groups > 0 && query.by === "group" ? "group" : undefined;
  const question = dataset &&
    !datasets.busy &&
    !first.busy && { dataset, class_shares: shares, by };
  const sides = [useSide(a, question, "other"), useSide(b, question, "accent")].filter(Boolean);
  const ready = sides.filter((side) => side.data);
  const busy = (a || b) && dataset && (!question || sides.some((side) => side.busy));
  const curl = html`<${Curl} request=${ready.map((side) => side.request)}
    to="evaluate the models" />`;
  return html`<${Page} title="Compare" lead="Two versions side by side, on labelled bags.">
    <${Card}>
      <div class="fields three">
        <${ModelPicker} label="First model" models=${models} value=${a}
          onChange=${(ref) => choose({ a: ref })} />
        <${ModelPicker} label="Second model" models=${models} value=${b}
          onChange=${(ref) => choose({ b: ref })} />
        <${DatasetPicker} datasets=${datasets} value=${dataset}
          onChange=${(id) => choose({ dataset: id })} />
      </div>
      ${
        stored?.n_groups > 0 &&
        html`<${Check} label="One answer for each group" value=${by}
        hint="Such as a patient with several slides."
        onChange=${(on) => choose({ by: on ? "group" : null })} />`
      }
      ${
        stored &&
        classes.length > 1 &&
        html`
        <div>
          <${Disclosure} open=${open} onChange=${setOpen}>Class shares${shares && " (set)"}<//>
        </div>
        ${
          open &&
          html`<${ClassShares} classes=${classes} value=${objectIn(query.shares)}
          note="From 0 to 1, if these bags have another mix. Precision depends on it most."
          onChange=${(value) => choose({ shares: JSON.stringify(value) })} />`
        }`
      }
      <${Warnings} texts=${fault && [`${fault} They are not used yet.`]} />
    <//>
    ${sides.map(
      (side) => html`<${Problem} title="${side.name} cannot be evaluated"
      error=${side.error} onRetry=${side.reload} />`,
    )}
    ${busy && html`<${Card}><${Placeholder} /><//>`}
    ${
      !busy &&
      ready.length > 0 &&
      html`<${Results} curl=${curl} unit=${by ?? "bag"}
      isWeighted=${Boolean(shares)}
      rows=${ready.map(({ data, name, colour }) => ({ ...data, name, colour }))} />`
    }
    ${
      !busy &&
      !sides.length &&
      html`<${Card}>
      <${Empty} title=${a || b ? "Choose a data set" : "Choose models and a data set"}>
        Take labelled bags that neither model was fitted on.
      <//>
    <//>`
    }
  <//>`;
}

function useSide(model, question, colour) {
  const request = model && question && { path: "evaluate", json: { model, ...question } };
  const evaluation = useReply(request);
  return request && { ...evaluation, request, colour, name: evaluation.data?.model ?? model };
}
