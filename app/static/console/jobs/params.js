// Between a job's form and its request. The form's choices live in the address, so Back, a reload
// and "Set up again" all find them.

import { asLabel } from "../lib/labels.js";
import { link } from "../lib/router.js";
import { readShares } from "../ui/shares.js";

const THRESHOLDS = ["min_recall", "min_specificity"];
const GOALS = [...THRESHOLDS, "max_error"];
const INHERITED = [...GOALS, "class_weight"];

/** The form, filled in as for a job, or as for the request that would start one. */
export function formLink({ kind, source, dataset, name, method, params = {}, seed, description }) {
  const choices = { kind, source, dataset, name, method, seed: seed || null, description };
  const text = Object.keys(params).length ? JSON.stringify(params) : null;
  return link("jobs/new", { ...choices, params: text });
}

/** The goals that an adaptation of `source` takes over, as [name, value] pairs. */
export function goalsOf(source) {
  const used = source?.report?.params ?? {};
  return INHERITED.filter((name) => used[name] != null).map((name) => [name, used[name]]);
}

/** Return the `params` to send for what was `typed`, or the `fault` in it. Null drops a goal. */
export function readParams(typed, method, classes) {
  const params = {};
  const numbers = [...GOALS, ...Object.keys(method.params)];
  for (const name of [...numbers, ...method.choices]) {
    const value = typed[name];
    if (value === undefined || value === "") continue;
    params[name] = value !== null && numbers.includes(name) ? Number(value) : value;
  }
  if (THRESHOLDS.some((name) => params[name] != null)) {
    params.positive_label = asLabel(String(typed.positive_label ?? classes[1]), classes);
  }
  const { shares, fault } = readShares(typed.class_shares, classes);
  if (shares) params.class_shares = shares;
  return { params: Object.keys(params).length ? params : undefined, fault };
}
