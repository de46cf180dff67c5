import { send } from "../lib/api.js";
import { useAction } from "../lib/hooks.js";
import { html } from "../lib/view.js";
import { FileForm } from "./file-form.js";

function requestFor({ file, labels, query }) {
  const name = [...file.name].slice(0, 200).join("");
  return { path: "datasets", query: { name, ...query }, file, labels };
}

export function DatasetUpload({ onDone }) {
  const action = useAction(async (options, upload) =>
    onDone(await send(requestFor(upload), options)),
  );
  return html`<${FileForm} takesLabels label="Upload" to="upload a data set" state=${action}
    requestFor=${requestFor} onSend=${action.run} onCancel=${action.cancel} />`;
}
