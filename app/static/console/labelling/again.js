// Starting the next round, at one press.

import { methodName } from "../jobs/methods.js";
import { NewClasses } from "../jobs/options.js";
import { formLink } from "../jobs/params.js";
import { labelled, plural } from "../lib/format.js";
import { newLabels } from "../lib/labels.js";
import { go, link } from "../lib/router.js";
import { html, useState } from "../lib/view.js";
import { isRound, nameOfAdaptation } from "../models/name.js";
import { RequestForm } from "../ui/actions.js";
import { Card } from "../ui/layout.js";
import { Placeholder } from "../ui/states.js";
import { useNextRound } from "./next-round.js";

export function AdaptAgain({ dataset, model, models, isSaving }) {
  const [grows, setGrows] = useState(false);
  const round = useNextRound(model, dataset);
  if (!round || !models) return html`<${Card} title="Then adapt"><${Placeholder} /><//>`;
  const added = round.method === "auto" ? newLabels(model, dataset) : [];
  // The old shares leave none for a new class.
  const growth = added.length > 0 && { new_classes: true, class_shares: undefined };
  const name = nameOfAdaptation(model, dataset, models);
  const json = { ...round, dataset: dataset.id, name, params: { ...round.params, ...growth } };
  const again = isRound(model, dataset);
  const how = round.method === "auto" ? "" : ` and ${methodName(round.method)}`;
  const result = again
    ? `a new version of “${name}”. Requests for the bare name get it at once; aliases stay`
    : `a new model, “${name}”`;
  const unready =
    (isSaving && "Saving the labels…") ||
    (growth && !grows && "Add the new classes, or correct their labels.");
  return html`<${Card} title="Then adapt">
    <${RequestForm} request=${{ path: "adapt", json }} label=${again ? "Adapt again" : "Adapt"}
      kind=${again && model.revision === dataset.revision ? "" : "primary"}
      to="adapt with these labels" unready=${unready} onDone=${(job) => go(link(`jobs/${job.id}`))}
      beside=${html`<a class="button" href=${formLink(json)}>Other settings</a>`}>
      <p>Adapting ${round.source} with ${plural(labelled(dataset), "label")}${how} makes ${result}.</p>
      <${NewClasses} labels=${added} value=${grows} onChange=${setGrows} />
    <//>
  <//>`;
}
