// A change that is first tried as a dry run, so that the user confirms what it will really do.

import { asDryRun } from "../lib/api.js";
import { count, plural } from "../lib/format.js";
import { useReply, useSettled } from "../lib/hooks.js";
import { html } from "../lib/view.js";
import { RequestForm } from "./actions.js";
import { Figures } from "./layout.js";
import { Loaded } from "./states.js";

/**
 * `describe(reply)` tells what the dry run found, and `isIdle(reply)` whether that is nothing.
 * The other properties are those of `RequestForm`.
 */
export function PreviewedForm({ request, describe, isIdle, unready, children, ...form }) {
  const text = JSON.stringify(request);
  const isSettled = useSettled(text, 300) === text;
  const trial = useReply(!unready && isSettled && asDryRun(request));
  return html`<${RequestForm} request=${request} ...${form}
    unready=${unready || !trial.data || isIdle?.(trial.data)}>
    ${children}
    <${Loaded} from=${trial}>${describe}<//>
  <//>`;
}

export const nChanges = (changes) =>
  changes ? changes.n_set + changes.n_changed + changes.n_removed : 0;

/** The counts of a reply's `changes`, and of its `other_changes` if it has any. */
export function ChangeCounts({ changes, other_changes: others }) {
  const items = [
    ["Labels set", count(changes.n_set)],
    ["Changed", count(changes.n_changed)],
    ["Removed", count(changes.n_removed)],
    ["Unchanged", count(changes.n_unchanged)],
  ];
  return html`<div class="stack" role="group" aria-label="Changes">
    <${Figures} items=${items} />
    ${
      nChanges(others) > 0 &&
      html`<p class="hint">
        ${`Of groups, tasks, scores and attributes: ${plural(others.n_set, "value")} set, `}
        ${`${count(others.n_changed)} changed and ${count(others.n_removed)} removed.`}
      </p>`
    }
  </div>`;
}
