import { FileForm, useUpload } from "../files/form.js";
import { optionsFor } from "../files/options.js";
import { access } from "../lib/access.js";
import { path } from "../lib/api.js";
import { useReply } from "../lib/hooks.js";
import { choose } from "../lib/router.js";
import { html, useState } from "../lib/view.js";
import { Curl } from "../ui/actions.js";
import { Check, Switch } from "../ui/fields.js";
import { Card, Page } from "../ui/layout.js";
import { DatasetPicker, ModelPicker, useDatasets, useModels } from "../ui/pickers.js";
import { Empty, Loaded } from "../ui/states.js";
import { prediction } from "./request.js";
import { Results } from "./results.js";

const SOURCES = [
  ["file", "A file"],
  ["dataset", "A stored data set"],
];

export function PredictPage({ query: { model, dataset, by } }) {
  const { predictOnly } = access.get();
  const [wantsStored, setWantsStored] = useState(false);
  const isStored = !predictOnly && (wantsStored || Boolean(dataset));
  const [record, setRecord] = useState(false);
  const [sent, setSent] = useState({}); // new at each press, for an alias may have moved since
  const models = useModels();
  const info = useReply(model && !predictOnly && { path: path`models/${model}` });
  const bags = isStored ? dataset && { dataset } : sent.upload;
  const fields = { model: model || "MODEL", by, record };
  const reply = useReply(model && bags && prediction(bags, fields), { occasion: sent });
  function predict(upload) {
    setSent({ upload });
    models.reload();
  }
  const featured = optionsFor(info.data);
  const [upload, change] = useUpload((next, { query }) => {
    if (next.file && !query) predict(next);
  }, featured);
  function switchTo(source) {
    setWantsStored(source === "dataset");
    setSent({});
    choose({ dataset: null });
  }
  const results = (data) => html`<${Results} reply=${data} bags=${bags} />`;
  return html`<${Page} title="Predict"
    lead="Classify bags, and see which instances decided each one.">
    <${Card}>
      <div class="row spread bottom">
        <${ModelPicker} models=${models} value=${model}
          onChange=${(ref) => choose({ model: ref })} />
        ${
          !predictOnly &&
          html`<${Switch} label="Bags to classify" options=${SOURCES}
          value=${isStored ? "dataset" : "file"} onChange=${switchTo} />`
        }
      </div>
      <div class="fields three">
        <${Check} label="One answer for each group" hint="Such as a patient with several slides."
          value=${by} onChange=${(on) => choose({ by: on ? "group" : null })} />
        <${Check} label="Record the answers" value=${record} onChange=${setRecord}
          hint="Keep each one, to check it against its true label later." />
      </div>
      ${
        isStored
          ? html`<${StoredBags} dataset=${dataset} request=${model && bags && prediction(bags, fields)}
            onPredict=${() => predict()} />`
          : html`<${FileForm} takesLabels upload=${upload} onChange=${change} state=${reply}
            featured=${featured} to="predict a file"
            requestFor=${(own) => prediction(own, fields)}
            onSubmit=${() => predict(upload)} onCancel=${() => setSent({})}
            buttons=${html`<button class=${reply.data ? "" : "primary"}>Predict</button>`} />`
      }
    <//>
    ${isStored ? html`<${Loaded} from=${reply}>${results}<//>` : reply.data && results(reply.data)}
    ${
      !(model && bags) &&
      html`<${Card}>
      <${Empty} title=${model ? "Add the bags" : "Choose a model"}>
        The predictions will appear here. A file is classified, not stored.
      <//>
    <//>`
    }
  <//>`;
}

function StoredBags({ dataset, request, onPredict }) {
  return html`<div class="row bottom grow">
    <${DatasetPicker} datasets=${useDatasets()} value=${dataset}
      onChange=${(id) => choose({ dataset: id })} />
    ${
      request &&
      html`<button type="button" onClick=${onPredict}>Predict</button>
      <${Curl} request=${request} to="predict a data set" />`
    }
  </div>`;
}
