import { modelNameFrom } from "../lib/format.js";
import { html, useState } from "../lib/view.js";
import { RequestForm } from "../ui/actions.js";
import { DialogButton } from "../ui/dialog.js";
import { Drop } from "../ui/drop.js";
import { Input, NAME_RULE } from "../ui/fields.js";

const FORMATS = "An exported .npz, or JSON with a dictionary and weights";

export function ModelUpload({ onDone, ...button }) {
  return html`<${DialogButton} icon="upload" label="Upload a model" title="Upload a model"
    ...${button}>
    ${(close) => html`<${Form} onDone=${(model) => (close(), onDone(model))} />`}
  <//>`;
}

function Form({ onDone }) {
  const [file, setFile] = useState(null);
  const [typed, setTyped] = useState(null);
  const name = typed ?? (file ? modelNameFrom(file.name) : "");
  return html`<${RequestForm} request=${{ path: "models", query: { name }, file }} label="Upload"
    to="upload a model" unready=${!file && "Choose a file first."} onDone=${onDone}>
    <${Drop} label="Model file" hint=${FORMATS} file=${file} onFile=${setFile} />
    <${Input} label="Name" ...${NAME_RULE} value=${name} onChange=${setTyped}
      hint="A name in use gets a new version. A name inside a JSON file comes first." />
  <//>`;
}
