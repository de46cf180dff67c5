// A version in service: its performance, and the predictions that this rests on.

import { path } from "../lib/api.js";
import { useReply } from "../lib/hooks.js";
import { choose, link, modelLink } from "../lib/router.js";
import { html } from "../lib/view.js";
import { Curl } from "../ui/actions.js";
import { Switch } from "../ui/fields.js";
import { Card } from "../ui/layout.js";
import { Empty, Loaded } from "../ui/states.js";
import { Performance } from "./performance.js";
import { Records } from "./records.js";

const PERIODS = [
  ["hour", "Hours"],
  ["day", "Days"],
  ["week", "Weeks"],
];

export function InService({ model, versions, query: { period = "day" } }) {
  const request = { path: path`models/${model.ref}/performance`, query: { period } };
  const reply = useReply(request);
  if (reply.data?.n_predictions === 0) return html`<${Unrecorded} ...${{ model, versions }} />`;
  const actions = html`
    <${Switch} label="Period" options=${PERIODS} value=${period}
      onChange=${(chosen) => choose({ period: chosen })} />
    <${Curl} request=${request} to="ask how it performs" />`;
  return html`
    <${Card} title="Performance" actions=${actions}
      note="From recorded predictions and their true labels. Ranges are 95% intervals.">
      <${Loaded} from=${reply}>${(data) => html`<${Performance} performance=${data} />`}<//>
    <//>
    <${Records} model=${model} onFeedback=${reply.reload} />`;
}

function Unrecorded({ model, versions }) {
  const serving = versions.find(({ ref, aliases }) => aliases.length && ref !== model.ref);
  const action = serving
    ? html`<a class="button" href=${modelLink(serving.ref, { tab: "service" })}>
        See v${serving.version}, which is ${serving.aliases[0]}
      </a>`
    : html`<a class="button" href=${link("predict", { model: model.ref })}>Go to Predict</a>`;
  return html`<${Card}>
    <${Empty} title="No predictions are recorded" action=${action}>
      Predict with <code>record</code>, and send the true labels when they come. This page then
      ${" "}shows whether the accuracy holds.
    <//>
  <//>`;
}
