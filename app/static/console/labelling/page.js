// A round of labelling: the bags that would teach a model most, and then adapting it again.

import { LabelTable } from "../datasets/bags.js";
import { path } from "../lib/api.js";
import { count, datasetName, labelled, plural } from "../lib/format.js";
import { useReply } from "../lib/hooks.js";
import { choose, link } from "../lib/router.js";
import { html } from "../lib/view.js";
import { Rounds } from "../models/rounds.js";
import { Card, Page } from "../ui/layout.js";
import { ModelPicker, useModels } from "../ui/pickers.js";
import { Empty, Loaded, PendingPage } from "../ui/states.js";
import { AdaptAgain } from "./again.js";
import { Batch } from "./batch.js";
import { useSaving } from "./saving.js";

const TITLE = "Label these next";

export function LabellingPage({ id, query }) {
  const reply = useReply({ path: path`datasets/${id}` });
  const models = useModels();
  const chosen = useReply(query.model && { path: path`models/${query.model}` });
  const saving = useSaving(id);
  const dataset = saving.dataset ?? reply.data;
  const parent = {
    title: dataset ? datasetName(dataset) : "Data set",
    href: link(`datasets/${id}`),
  };
  if (!dataset) return html`<${PendingPage} from=${reply} title=${TITLE} parent=${parent} />`;
  const picker = html`<${ModelPicker} models=${models} value=${query.model}
    onChange=${(ref) => choose({ model: ref })} />`;
  const round = (model) => html`
    <${Batch} key=${model.ref} ...${{ dataset, model, saving }} />
    <div class="columns">
      <${Card} title="Or drop a table">
        <${LabelTable} dataset=${dataset} onDone=${saving.replace} />
      <//>
      <${AdaptAgain} ...${{ dataset, model }} models=${models.data} isSaving=${saving.busy} />
    </div>
    <${Rounds} model=${model.dataset === id ? model : null} />`;
  return html`<${Page} title=${TITLE} parent=${parent} actions=${picker}
    lead="Labelled so far: ${count(labelled(dataset))} of ${plural(dataset.n_bags, "bag")}.">
    <${Loaded} from=${chosen}>${round}<//>
    ${
      !query.model &&
      html`<${Card}>
      <${Empty} title="Choose a model">It picks the bags whose labels would teach it most.<//>
    <//>`
    }
  <//>`;
}
