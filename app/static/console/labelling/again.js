// The next round, at one press: as the last one, with the labels that the data set has now.

import { methodName } from "../jobs/methods.js";
import { NewClasses } from "../jobs/options.js";
import { formLink } from "../jobs/params.js";
import { path } from "../lib/api.js";
import { labelled, plural } from "../lib/format.js";
import { useReply } from "../lib/hooks.js";
import { newLabels } from "../lib/labels.js";
import { go, link } from "../lib/router.js";
import { html, useState } from "../lib/view.js";
import { isRound, nameOfAdaptation } from "../models/name.js";
import { RequestForm } from "../ui/actions.js";
import { Card } from "../ui/layout.js";

export function AdaptAgain({ dataset, model, models, isSaving }) {
  const [grows, setGrows] = useState(false);
  const again = isRound(model, dataset);
  const last = useReply(again && model.method !== "calibrate" && { path: path`jobs/${model.job}` });
  const { method = "auto", seed, params: given } = last.data ?? {};
  const added = method === "auto" ? newLabels(model, dataset) : [];
  // A deleted job's parameters are gone, but the report still has the site's shares.
  const shares = again && model.report?.params?.class_shares;
  const params = { ...(shares && { class_shares: shares }), ...given };
  delete params.new_classes;
  if (grows && added.length) {
    params.new_classes = true;
    delete params.class_shares; // they leave no share for the new classes
  }
  const name = nameOfAdaptation(model, dataset, models ?? []);
  const json = { source: model.ref, dataset: dataset.id, name, method, params, seed };
  const label = again ? "Adapt again" : "Adapt";
  const result = again
    ? `a new version of “${name}”. Requests for the bare name get it at once; aliases stay`
    : `a new model, “${name}”`;
  const how = method === "auto" ? "" : ` and ${methodName(method)}`;
  const unready = (isSaving && "Saving the labels…") || ((last.busy || !models) && "Loading…");
  return html`<${Card} title="Then adapt">
    <${RequestForm} request=${{ path: "adapt", json }} label=${label} to="adapt with these labels"
      kind=${again && model.revision === dataset.revision ? "" : "primary"}
      unready=${unready} onDone=${(job) => go(link(`jobs/${job.id}`))}
      beside=${html`<a class="button" href=${formLink(json)}>Other settings</a>`}>
      <p>
        With ${plural(labelled(dataset), "label")}${how}, this makes ${result}.
      </p>
      <${NewClasses} labels=${added} value=${grows} onChange=${setGrows} />
    <//>
  <//>`;
}
