// A table with a row for each bag or prediction: tried as soon as it is dropped, applied on a press.

import { asDryRun, send } from "../lib/api.js";
import { useAction } from "../lib/hooks.js";
import { html } from "../lib/view.js";
import { Check } from "../ui/fields.js";
import { ChangeCounts, nChanges } from "../ui/previewed.js";
import { Note } from "../ui/states.js";
import { FileForm, useUpload } from "./form.js";

const OPTIONS = [
  ...["bag_column", "label_column", "outcome_columns", "label_separator", "unmatched"],
  ...["delimiter", "encoding", "header", "skip_rows", "sheet"],
];

/** `request` lacks only the file. `children(reply)` adds to the counts of what changes. */
export function TableForm({ request, hint, to, options = [], preset = {}, onDone, children }) {
  const requestFor = ({ file, query }) => ({
    ...request,
    query: { ...request.query, ...query },
    file,
  });
  const action = useAction(async (sending, { upload, isDry }) => {
    const reply = await send(isDry ? asDryRun(requestFor(upload)) : requestFor(upload), sending);
    if (!isDry) onDone(reply);
    return { upload, reply, isDry };
  });
  const look = (upload) => action.run({ upload, isDry: true });
  const [upload, change] = useUpload((next, isTyping) => next.file && !isTyping && look(next), {
    preset,
    lasting: Object.keys(preset),
  });
  const { reply, isDry } = action.data?.upload === upload ? action.data : {};
  const n = isDry ? nChanges(reply.changes) + nChanges(reply.other_changes) : 0;
  const removes = isDry && reply.changes.n_removed + (reply.other_changes?.n_removed ?? 0) > 0;
  const buttons = isDry
    ? html`<button class=${removes ? "danger" : "primary"} disabled=${!n}>Apply</button>
        <p class="hint">${n ? "Nothing is changed yet." : "This table would change nothing."}</p>`
    : !reply && html`<button>Preview</button>`;
  const setBlank = (on) =>
    change({ query: { ...upload.query, blank: on ? "remove" : null } }, true);
  const kind = {
    label: "Table of labels",
    hint,
    example: "labels.csv",
    options: [...OPTIONS, ...options],
  };
  return html`<${FileForm} ...${{ kind, upload, to, requestFor, buttons }} onChange=${change}
    state=${action} onSubmit=${() => (isDry ? action.run({ upload, isDry: false }) : look(upload))}
    onCancel=${action.cancel}>
    ${
      upload.file &&
      isDry !== false &&
      html`<${Check} label="A blank cell removes the label" value=${upload.query.blank}
        hint="Otherwise it leaves the label as it is." onChange=${setBlank} />`
    }
    ${isDry === false && html`<${Note}>The table is applied.<//>`}
    ${reply && html`<${ChangeCounts} ...${reply} />${children(reply)}`}
  <//>`;
}
