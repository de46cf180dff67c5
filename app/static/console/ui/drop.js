// Choosing files: a button, and a place to drop one on.

import { bytes } from "../lib/format.js";
import { html, useState } from "../lib/view.js";
import { Icon } from "./icon.js";

/** An `onChange` for a file input, after which the same file, once mended, can be chosen again. */
function taking(onFiles) {
  return ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) onFiles(files);
  };
}

export function FileButton({ label, name, icon = "plus", multiple, onFiles }) {
  return html`<label class="button quiet file">
    <input type="file" multiple=${multiple} aria-label=${name} onChange=${taking(onFiles)} />
    <${Icon} name=${icon} />${label}
  </label>`;
}

export function Drop({ label, hint, file, onFile }) {
  const [over, setOver] = useState(false);
  const take = ([first]) => first && onFile(first);
  function hover(event) {
    event.preventDefault();
    setOver(event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer.files);
  }
  return html`<label class=${over ? "drop over" : "drop"}
    onDragOver=${hover} onDragLeave=${hover} onDrop=${hover}>
    <input type="file" aria-label=${label} onChange=${taking(take)} />
    <span class="mark"><${Icon} name="upload" /></span>
    <span>
      <strong>${file ? file.name : html`Drop a file here, or <u>choose one</u>`}</strong>
      <span class="hint">${file ? `${bytes(file.size)} · drop or choose another` : hint}</span>
    </span>
  </label>`;
}
