// A place to drop a file on, which is also an ordinary file input.

import { bytes } from "../lib/format.js";
import { html, useState } from "../lib/view.js";
import { Icon } from "./icon.js";

export function Drop({ label, hint, file, onFile }) {
  const [over, setOver] = useState(false);
  const take = ([first]) => first && onFile(first);
  function hover(event) {
    event.preventDefault();
    setOver(event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer.files);
  }
  function browse(event) {
    take(event.target.files);
    event.target.value = ""; // so that the same file, once mended, can be chosen again
  }
  return html`<label class=${over ? "drop over" : "drop"}
    onDragOver=${hover} onDragLeave=${hover} onDrop=${hover}>
    <input type="file" aria-label=${label} onChange=${browse} />
    <span class="mark"><${Icon} name="upload" /></span>
    <span>
      <strong>${file ? file.name : html`Drop a file here, or <u>choose one</u>`}</strong>
      <span class="hint">${file ? `${bytes(file.size)} · drop or choose another` : hint}</span>
    </span>
  </label>`;
}
