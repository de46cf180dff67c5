// Choosing a file of bags, and saying how to read it. An upload is { file, labels, query }.

import { words } from "../lib/format.js";
import { useReply } from "../lib/hooks.js";
import { html, useState } from "../lib/view.js";
import { Curl } from "../ui/actions.js";
import { Drop } from "../ui/drop.js";
import { Disclosure, FileInput, Input, Select } from "../ui/fields.js";
import { Icon } from "../ui/icon.js";
import { Loaded, Problem, Progress } from "../ui/states.js";

const FORMATS =
  "CSV, Excel, Parquet, ARFF, svmlight, MATLAB, .npz, JSON, or a zip or tar of slides";
const ARCHIVE = /\.(zip|tar|tgz|tar\.gz)$/i;

/**
 * A file is sent as soon as it is chosen, unless it has to wait for a table of labels.
 * `state` tells how the sending goes, and `requestFor(upload)` is shown as curl.
 */
export function FileForm({ state, takesLabels, label, to, requestFor, onSend, onCancel }) {
  const [upload, setUpload] = useState({ query: {} });
  const [open, setOpen] = useState(false);
  const [withLabels, setWithLabels] = useState(false);
  const change = (changes) => setUpload((old) => ({ ...old, ...changes }));
  function take(file) {
    change({ file });
    if (withLabels || (takesLabels && ARCHIVE.test(file.name))) setWithLabels(true);
    else onSend({ ...upload, file });
  }
  function submit(event) {
    event.preventDefault();
    if (upload.file) onSend(upload);
  }
  const options = { values: upload.query, onChange: (query) => change({ query }) };
  const nSet = Object.values(upload.query).filter(Boolean).length;
  const example = { ...upload, file: upload.file ?? { name: "bags.npz" } };
  const refusal = state.error?.status === 422 ? "The file was refused" : undefined;
  const labels = html`<${FileInput} label="Table of labels"
    onChange=${(file) => change({ labels: file })}
    hint="Such as slide_id,label. Leave it out if the file above has the labels." />`;
  const addLabels = html`<button type="button" class="quiet" onClick=${() => setWithLabels(true)}>
    <${Icon} name="plus" />Add a table of labels
  </button>`;
  const submitter = html`<button class=${state.data ? "" : "primary"}>${label}</button>`;
  return html`<form class="stack" onSubmit=${submit}>
    <${Drop} label="File of bags" hint=${FORMATS} file=${upload.file} onFile=${take} />
    ${withLabels && labels}
    ${state.busy && html`<${Sending} progress=${state.progress} onCancel=${onCancel} />`}
    <${Problem} error=${state.error} title=${refusal} />
    ${!open && html`<${NamedOptions} error=${state.error} ...${options} />`}
    <div class="row">
      ${upload.file && !state.busy && submitter}
      <${Disclosure} open=${open} onChange=${setOpen}>
        Reading options${nSet > 0 && ` (${nSet} set)`}
      <//>
      ${takesLabels && !withLabels && addLabels}
      <${Curl} to=${to} request=${requestFor(example)} />
    </div>
    ${open && html`<${ReadOptions} ...${options} />`}
  </form>`;
}

export function Sending({ progress = 0, onCancel }) {
  const sent = progress >= 1;
  return html`<${Progress} label=${sent ? "Reading the file…" : "Uploading: keep this page open…"}
    value=${sent ? null : progress} onCancel=${onCancel} />`;
}

/** The options that a refusal names, right beneath it. */
function NamedOptions({ error, ...options }) {
  const named = [...(error?.problems ?? []).join().matchAll(/`([a-z_]+)|([a-z_]+)=/g)];
  const only = named.map((match) => match[1] ?? match[2]);
  return only.length > 0 && html`<${ReadOptions} ...${options} only=${only} />`;
}

/** The service's own schema lists the options and their help. */
function ReadOptions({ values, onChange, only }) {
  const schema = useReply({ path: "openapi.json" });
  const wanted = ({ name }) => name !== "name" && (!only || only.includes(name));
  const field = (parameter) => html`<${Option} key=${parameter.name} ...${parameter}
    value=${values[parameter.name]}
    onChange=${(value) => onChange({ ...values, [parameter.name]: value })} />`;
  return html`<${Loaded} from=${schema}>
    ${({ paths }) => html`<div class="fields">
      ${paths["/datasets"].post.parameters.filter(wanted).map(field)}
    </div>`}
  <//>`;
}

function Option({ name, description = "", schema, ...control }) {
  const about = { label: words(name), hint: description.replace("For a file. ", ""), ...control };
  const choices = schema.type === "boolean" ? ["true", "false"] : schema.enum;
  if (choices) {
    const options = [["", "default"], ...choices.map((choice) => [choice, choice])];
    return html`<${Select} ...${about} options=${options} />`;
  }
  const type = schema.type === "integer" ? "number" : "text";
  const placeholder = schema.type === "array" ? "first,second" : "";
  return html`<${Input} ...${about} type=${type} placeholder=${placeholder} />`;
}
