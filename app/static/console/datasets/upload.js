// Storing a file of bags, after a look at how it would be read.

import { FileForm, useUpload } from "../files/form.js";
import { path, send } from "../lib/api.js";
import { bytes } from "../lib/format.js";
import { useAction } from "../lib/hooks.js";
import { html } from "../lib/view.js";
import { Preview } from "./preview.js";

const QUICK_BYTES = 100e6; // a preview sends the file once more, so a larger one must ask for it

function creation({ file, labels, query }, fields) {
  const name = [...file.name].slice(0, 200).join("");
  return { path: "datasets", query: { name, ...query, ...fields }, file, labels };
}

/** With `into`, a data set's id, the bags are added to that one. */
export function DatasetUpload({ into, featured, onDone }) {
  const storing = (upload) =>
    into ? { ...upload, path: path`datasets/${into}/bags` } : creation(upload);
  const action = useAction(async (options, { upload, isDry }) => {
    if (!isDry) return onDone(await send(storing(upload), options));
    return { upload, preview: await send(creation(upload, { dry_run: true }), options) };
  });
  const look = (upload) => action.run({ upload, isDry: true });
  const [upload, change] = useUpload((next, { query }) => {
    if (query) return; // it may be half typed
    if (next.file?.size <= QUICK_BYTES) look(next);
    else action.cancel();
  }, featured);
  const preview = action.data?.upload === upload && action.data.preview;
  const store = () => action.run({ upload });
  const label = into ? "Add these bags" : "Store";
  const isLarge = upload.file?.size > QUICK_BYTES;
  const buttons = preview
    ? html`<button class="primary">${label}</button>
        <p class="hint">Nothing is stored yet.</p>`
    : html`<button class="primary">Preview</button>
        ${
          isLarge &&
          html`<button type="button" onClick=${store}>${label}</button>
          <p class="hint">A preview sends all ${bytes(upload.file.size)}, and stores nothing.</p>`
        }`;
  return html`<${FileForm} takesLabels ...${{ upload, featured, buttons }} onChange=${change}
    state=${action} to=${into ? "add bags" : "upload a data set"} requestFor=${storing}
    onSubmit=${preview ? store : () => look(upload)} onCancel=${action.cancel}>
    ${preview && html`<${Preview} dataset=${preview} />`}
  <//>`;
}
