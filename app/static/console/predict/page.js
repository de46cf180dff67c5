import { FileForm } from "../datasets/file-form.js";
import { useReply } from "../lib/hooks.js";
import { choose } from "../lib/router.js";
import { html, useState } from "../lib/view.js";
import { Curl } from "../ui/actions.js";
import { Switch } from "../ui/fields.js";
import { Card, Page } from "../ui/layout.js";
import { DatasetPicker, ModelPicker, useDatasets, useModels } from "../ui/pickers.js";
import { Empty, Loaded } from "../ui/states.js";
import { prediction } from "./request.js";
import { Results } from "./results.js";

const SOURCES = [
  ["file", "A file"],
  ["dataset", "A stored data set"],
];

export function PredictPage({ query: { model, dataset } }) {
  const [source, setSource] = useState(dataset ? "dataset" : "file");
  const [upload, setUpload] = useState(null);
  const models = useModels();
  const bags = source === "file" ? upload : dataset && { dataset };
  const reply = useReply(model && bags && prediction(bags, { model }));
  function change(chosen) {
    setSource(chosen);
    setUpload(null);
    choose({ dataset: null });
  }
  function send(chosen) {
    setUpload(chosen);
    if (reply.error) reply.reload();
  }
  const results = (data) => html`<${Results} reply=${data} bags=${bags} />`;
  return html`<${Page} title="Predict"
    lead="Classify bags, and see which instances decided each one.">
    <${Card}>
      <div class="row spread bottom">
        <${ModelPicker} models=${models} value=${model}
          onChange=${(ref) => choose({ model: ref })} />
        <${Switch} label="Bags to classify" options=${SOURCES} value=${source} onChange=${change} />
      </div>
      ${
        source === "file"
          ? html`<${FileForm} label="Predict" to="predict a file" state=${reply} onSend=${send}
            onCancel=${() => setUpload(null)}
            requestFor=${(own) => prediction(own, { model: model ?? "MODEL" })} />`
          : html`<${StoredBags} model=${model} dataset=${dataset} />`
      }
    <//>
    ${
      source === "file"
        ? reply.data && results(reply.data)
        : html`<${Loaded}
      from=${reply}>${results}<//>`
    }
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

function StoredBags({ model, dataset }) {
  return html`<div class="row bottom grow">
    <${DatasetPicker} datasets=${useDatasets()} value=${dataset}
      onChange=${(id) => choose({ dataset: id })} />
    ${
      model &&
      dataset &&
      html`<${Curl} request=${prediction({ dataset }, { model })}
      to="predict a data set" />`
    }
  </div>`;
}
