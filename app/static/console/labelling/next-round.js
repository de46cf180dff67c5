// The request for the next round: as the last one, with the labels that the data set has now.

import { goalsOf } from "../jobs/params.js";
import { path } from "../lib/api.js";
import { useReply } from "../lib/hooks.js";
import { isRound } from "../models/name.js";

/**
 * Return the `source`, `method`, `params` and `seed`, or null while they load. A verdict is against
 * the source, and the question is whether the rounds beat the model from before them, so that one
 * is the source for as long as it exists. The service would start from it in any case.
 */
export function useNextRound(model, dataset) {
  const again = isRound(model, dataset);
  const before = again && model.lineage.find((own) => own.dataset !== dataset.id);
  const first = useReply(before && { path: path`models/${before.ref}` });
  const last = useReply(again && model.method !== "calibrate" && { path: path`jobs/${model.job}` });
  if ([first, last].some((reply) => reply.busy || reply.error?.mayPass)) return null;
  if (!again) return { source: model.ref, method: "auto", params: {} };
  const source = first.data ?? model;
  const { method = "auto", seed, params } = last.data ?? {};
  return {
    source: source.ref,
    method,
    seed,
    params: { ...params, ...kept(model, source, method) },
  };
}

/** The parameters that give an adaptation of `source` the goals and the form of `model`. */
function kept(model, source, method) {
  const { class_shares: shares, positive_label: positive } = model.report?.params ?? {};
  const isAuto = method === "auto";
  return Object.fromEntries([
    ...goalsOf(source).map(([name]) => [name, null]),
    ...goalsOf(model),
    ...Object.entries({
      class_shares: shares,
      positive_label: positive,
      standalone: (isAuto && source.needs_external_scores && !model.needs_external_scores) || null,
      new_classes: (isAuto && model.classes.length > source.classes.length) || null,
    }).filter(([, value]) => value != null),
  ]);
}
