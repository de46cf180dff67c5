// Taking a version away: as a file for another service, or as an ONNX graph.

import { path } from "../lib/api.js";
import { save } from "../lib/save.js";
import { html } from "../lib/view.js";
import { Download, RequestForm } from "../ui/actions.js";
import { DialogButton } from "../ui/dialog.js";
import { Warnings } from "../ui/states.js";

const PRIVATE =
  "This file holds patient data: the label, group and held-out score of each bag that the model " +
  "was fitted on, and any codewords that are their instances. Keep it on your own servers.";

/** With an `outcome`, the files have only that one. */
export function Exports({ model: { ref, name, version }, outcome }) {
  const file = (ending, query) => ({
    path: path`models/${ref}/export`,
    query: { ...query, outcome },
    saveAs: `${[name, outcome, version].filter(Boolean).join("-")}.${ending}`,
  });
  const whole = file("private.npz", { private: true });
  return html`
    <div class="row">
      <${Download} request=${file("npz")} label="Export" />
      <${Download} request=${file("onnx", { format: "onnx" })} label="Export as ONNX" />
      <${DialogButton} class="quiet" label="Export with patient data" title="Export with patient data">
        ${(close) => html`<${RequestForm} request=${whole} label="Export" kind="danger"
          to="export it with patient data" onDone=${(blob) => (save(blob, whole.saveAs), close())}>
          <${Warnings} texts=${[PRIVATE]} />
          <p>
            With it, another server can go on with later rounds as this one would. The history notes
            ${" "}the download.
          </p>
        <//>`}
      <//>
    </div>
    ${outcome && html`<p class="hint">These files have only the outcome ${outcome}.</p>`}`;
}
