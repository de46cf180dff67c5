// A threshold, told in terms of the class that it was set for.

import { mayList } from "../lib/access.js";
import { path } from "../lib/api.js";
import { useReply } from "../lib/hooks.js";
import { modelFor } from "../lib/outcomes.js";

/**
 * Return a function from a row to the `label` and the probability `from` which it is given, or
 * null if there is no threshold. A prediction's own `threshold` is always the second class's.
 */
export function useThreshold(ref, outcome, classes, sample) {
  const isSet = sample.threshold != null;
  const info = useReply(isSet && mayList() && { path: path`models/${ref}` });
  if (!isSet || info.busy) return null;
  const positive = modelFor(info.data, outcome)?.report?.params?.positive_label;
  // Without a named class, the one that is given below one half is the one that needs explaining.
  const place = classes.includes(positive) ? classes.indexOf(positive) : +(sample.threshold <= 0.5);
  return ({ threshold }) => ({ label: classes[place], from: place ? threshold : 1 - threshold });
}
