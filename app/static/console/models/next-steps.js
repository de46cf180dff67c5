// What can be done with a version, on its own page and on its job's. One step leads.

import { formLink } from "../jobs/params.js";
import { path } from "../lib/api.js";
import { useReply } from "../lib/hooks.js";
import { lacksLabels } from "../lib/outcomes.js";
import { labellingLink, link } from "../lib/router.js";
import { html } from "../lib/view.js";
import { Promote } from "./aliases.js";

/** `earlier` is a version to compare with, for a model that has no source left. */
export function NextSteps({ model, earlier, onPromoted }) {
  const { ref, source } = model;
  const rival = useReply(source && { path: path`models/${source}` });
  const bags = useReply(source && model.dataset && { path: path`datasets/${model.dataset}` });
  if (rival.busy || bags.busy) return null;
  const canLabel = lacksLabels(bags.data);
  const next = leadingStep(model, canLabel);
  const kind = (step) => (step === next ? "button primary" : "button");
  const to = (step, href, text) =>
    html`<a key=${step} class=${kind(step)} href=${href}>${text}</a>`;
  const compare = link("compare", {
    a: rival.data ? source : earlier,
    b: ref,
    outcome: model.outcome,
  });
  const steps = [
    canLabel && to("label", labellingLink(model.dataset, ref), "Label these next"),
    html`<${Promote} key="promote" model=${ref} class=${kind("promote")} onDone=${onPromoted} />`,
    to("compare", compare, rival.data ? "Compare with source" : "Compare"),
    to("predict", link("predict", { model: ref }), "Predict"),
    to("adapt", formLink({ source: ref }), "Adapt"),
  ];
  return steps.filter(Boolean).sort((a, b) => (b.key === next) - (a.key === next));
}

function leadingStep({ aliases, source, verdict, method }, canLabel) {
  if (aliases.length) return "predict";
  if (!source) return "adapt";
  if (verdict === "helped" || (method === "calibrate" && !verdict)) return "promote";
  return verdict && canLabel ? "label" : "compare";
}
