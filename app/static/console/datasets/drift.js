// How far a data set has drifted from a model's own bags, or from another data set.

import { Bars } from "../charts/bars.js";
import { number, sentence, tenths } from "../lib/format.js";
import { useReply } from "../lib/hooks.js";
import { choose } from "../lib/router.js";
import { html, useMemo } from "../lib/view.js";
import { Curl } from "../ui/actions.js";
import { Card } from "../ui/layout.js";
import { DatasetPicker, ModelPicker, useDatasets } from "../ui/pickers.js";
import { Finding, Loaded } from "../ui/states.js";

export function Drift({ dataset, models, model, reference }) {
  const json = { model, dataset: dataset.id, reference: reference || undefined };
  const request = model && { path: "drift", json };
  const reply = useReply(request, { occasion: dataset.n_bags });
  return html`<${Card} title="Drift" note="Whether these bags differ from those that a model knows."
    actions=${request && html`<${Curl} request=${request} to="measure drift" />`}>
    <div class="fields three">
      <${ModelPicker} models=${models} value=${model} onChange=${(ref) => choose({ model: ref })} />
      <${DatasetPicker} label="Compared with" none="The bags that the model was fitted on"
        hint="An uploaded or external model knows no bags: choose a stored data set."
        datasets=${useDatasets()} value=${reference} onChange=${(id) => choose({ reference: id })} />
    </div>
    <${Loaded} from=${reply}>${(drift) => html`<${DriftResult} ...${drift} />`}<//>
  <//>`;
}

function DriftResult({ drifted, score, threshold, message, features }) {
  const rows = useMemo(
    () =>
      features.map(({ index, name, shift, kind }) => ({
        name: `${name ?? `feature ${index}`}${kind === "level" ? "" : ` (${kind})`}`,
        value: shift,
      })),
    [features],
  );
  if (drifted == null)
    return html`<${Finding} icon="alert" title="Drift cannot be told">${sentence(message)}<//>`;
  const look = drifted
    ? { tone: "warn", icon: "alert", title: "These bags have drifted" }
    : { tone: "good", icon: "check", title: "No drift found" };
  return html`
    <${Finding} ...${look}>${sentence(message)}<//>
    <p class="hint">
      ${`The score is ${number(score)}, and above ${number(threshold)} is drift. `}
      ${rows.length > 0 && "These features moved most, in standard deviations:"}
    </p>
    <${Bars} label="Features that moved most" rows=${rows} format=${tenths} />`;
}
