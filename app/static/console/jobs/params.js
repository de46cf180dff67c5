// Between a job's form and its request. The form's choices live in the address, so Back, a reload
// and "Set up again" all find them.

import { asLabel } from "../lib/labels.js";
import { entry } from "../lib/outcomes.js";
import { link, objectIn } from "../lib/router.js";
import { readShares } from "../ui/shares.js";

const THRESHOLDS = ["min_recall", "min_specificity"];
const GOALS = [...THRESHOLDS, "max_error"];
const INHERITED = [...GOALS, "class_weight", "metric"];
/** What was said of one model's classes, or of one site, must not pass unseen to the next. */
const TIED_TO = {
  source: [
    ...INHERITED,
    ...["class_shares", "positive_label", "outcomes", "new_classes", "standalone", "many_classes"],
  ],
  dataset: ["class_shares", "new_classes", "many_classes"],
};

/** The form, filled in as for a job, or as for the request that would start one. */
export function formLink({ kind, source, dataset, name, method, params = {}, ...rest }) {
  const { seed, description, outcome } = rest;
  const choices = { kind, source, dataset, name, method, outcome, seed: seed || null, description };
  const text = Object.keys(params).length ? JSON.stringify(params) : null;
  return link("jobs/new", { ...choices, params: text });
}

/** The form's changes when its `field`, the source or the data set, gets another `value`. */
export function choosing(query, field, value) {
  const nameOf = (ref) => ref?.split(":")[0];
  if (!query[field] || nameOf(query[field]) === nameOf(value)) return { [field]: value };
  const params = without(objectIn(query.params), TIED_TO[field]);
  if (params.outcomes) {
    const each = Object.entries(params.outcomes);
    params.outcomes = Object.fromEntries(
      each.map(([name, own]) => [name, without(own, TIED_TO[field])]),
    );
  }
  return { [field]: value, params: Object.keys(params).length ? JSON.stringify(params) : null };
}

function without(object, names) {
  return Object.fromEntries(Object.entries(object ?? {}).filter(([name]) => !names.includes(name)));
}

/** The goals that an adaptation of `source` takes over, as [name, value] pairs. */
export function goalsOf(source) {
  const used = source?.report?.params ?? {};
  return INHERITED.filter((name) => used[name] != null).map((name) => [name, used[name]]);
}

/** The class that recall and specificity are about. `aim` has the `classes` and the `source`. */
export function positiveOf(typed, { classes, source }) {
  const named = [typed.positive_label, source?.report?.params?.positive_label];
  return named.find((own) => classes.map(String).includes(String(own))) ?? classes[1];
}

/**
 * Return the `params` to send for what was `typed`, or the `fault` in it. Null drops a goal.
 * `aims` has the `name`, `classes` and `source` of each outcome; an ordinary fit's has no name.
 */
export function readParams(typed, method, aims) {
  const params = read(typed, Object.keys(method.params), ["metric", ...method.choices]);
  const each = aims.map((aim) => {
    if (aim.name == null) return readGoals(typed, aim);
    const { goals, fault } = readGoals(entry(typed.outcomes, aim.name) ?? {}, aim);
    return { name: aim.name, goals, fault: fault && `${aim.name}: ${fault}` };
  });
  const named = each.filter(({ name, goals }) => name != null && Object.keys(goals).length);
  if (aims[0].name == null) Object.assign(params, each[0].goals);
  else Object.assign(params, read(typed, GOALS, ["positive_label"]));
  if (named.length) params.outcomes = Object.fromEntries(named.map((own) => [own.name, own.goals]));
  const fault = each.find((own) => own.fault)?.fault;
  return { params: Object.keys(params).length ? params : undefined, fault };
}

function readGoals(typed, aim) {
  const goals = read(typed, GOALS, aim.name == null ? [] : ["metric", "class_weight"]);
  const asked = THRESHOLDS.filter((name) => goals[name] != null);
  if (aim.classes.length > 2)
    asked.forEach((name) => delete goals[name]); // the form hides them
  else if (asked.length)
    goals.positive_label = asLabel(String(positiveOf(typed, aim)), aim.classes);
  const { shares, fault } = readShares(typed.class_shares, aim.classes);
  return { goals: { ...goals, ...(shares && { class_shares: shares }) }, fault };
}

function read(typed, numbers, others) {
  const given = [...numbers, ...others].filter(
    (name) => typed[name] !== undefined && typed[name] !== "",
  );
  const valueOf = (name) =>
    typed[name] !== null && numbers.includes(name) ? Number(typed[name]) : typed[name];
  return Object.fromEntries(given.map((name) => [name, valueOf(name)]));
}
