// Sending a table with a row for each bag or prediction, as soon as it is dropped.

import { send } from "../lib/api.js";
import { useAction } from "../lib/hooks.js";
import { html } from "../lib/view.js";
import { FileForm, useUpload } from "./form.js";

const OPTIONS = [
  ...["bag_column", "label_column", "group_column", "task_column", "score_columns", "unmatched"],
  ...["delimiter", "encoding", "header", "skip_rows", "sheet"],
];

/** `request` lacks only the file. `children(reply)` says what came of it. */
export function TableForm({ request, hint, to, onDone, children }) {
  const requestFor = ({ file, query }) => ({
    ...request,
    query: { ...request.query, ...query },
    file,
  });
  const action = useAction(async (options, upload) => {
    const reply = await send(requestFor(upload), options);
    onDone(reply);
    return reply;
  });
  const [upload, change] = useUpload((next, { file }) => file && action.run(next));
  const kind = { label: "Table of labels", hint, example: "labels.csv", options: OPTIONS };
  return html`<${FileForm} ...${{ kind, upload, to, requestFor }} onChange=${change}
    state=${action} onSubmit=${() => action.run(upload)} onCancel=${action.cancel}
    buttons=${html`<button>Send again</button>`}>
    ${action.data && children(action.data)}
  <//>`;
}
