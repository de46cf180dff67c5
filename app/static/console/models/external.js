// Registering a model that Bagshift does not run. Bags then carry its output.

import { html, useState } from "../lib/view.js";
import { RequestForm } from "../ui/actions.js";
import { DialogButton } from "../ui/dialog.js";
import { Input, Select } from "../ui/fields.js";
import { useModels } from "../ui/pickers.js";
import { NameInput, NameInUse } from "./name.js";

const OUTPUTS = [
  ["probabilities", "Probabilities, or votes of 0 and 1"],
  ["scores", "Scores, such as logits or margins"],
];

export function ExternalModel({ onDone }) {
  return html`<${DialogButton} icon="plus" label="Use your own model" title="Use your own model">
    ${(close) => html`<${Form} onDone=${(model) => (close(), onDone(model))} />`}
  <//>`;
}

function Form({ onDone }) {
  const [name, setName] = useState("");
  const [listed, setListed] = useState("");
  const [external, setExternal] = useState(OUTPUTS[0][0]);
  const { data: models = [] } = useModels();
  const classes = classesIn(listed);
  return html`<${RequestForm} request=${{ path: "models", json: { name, classes, external } }}
    label="Register" to="register an external model" onDone=${onDone}
    unready=${classes.length < 2 && "Name two classes or more."}>
    <p class="muted">
      Any classifier will do, and it stays with you. Put its output for each bag in columns beside
      ${" "}the features, and name those under <em>Score columns</em> when you upload the bags.
    </p>
    <${NameInput} value=${name} onChange=${setName} />
    <${NameInUse} name=${name} models=${models} />
    <${Input} label="Classes" placeholder="no, yes" value=${listed} onChange=${setListed}
      hint="In the order of the model's output, with commas between them." />
    <${Select} label="Its output" options=${OUTPUTS} value=${external} onChange=${setExternal} />
  <//>`;
}

function classesIn(text) {
  const names = text
    .split(",")
    .map((name) => name.trim())
    .filter(Boolean);
  return names.every((name) => /^(0|-?[1-9]\d{0,14})$/.test(name)) ? names.map(Number) : names;
}
