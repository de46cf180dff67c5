// A data set's bags: listing them, changing them, and adding more.

import { TableForm } from "../files/table-form.js";
import { path } from "../lib/api.js";
import { bagName, count, labelled, plural } from "../lib/format.js";
import { usePages, useRefresh, useSettled } from "../lib/hooks.js";
import { asLabel, labelsOf } from "../lib/labels.js";
import { html, useId, useState } from "../lib/view.js";
import { RequestForm } from "../ui/actions.js";
import { DialogButton } from "../ui/dialog.js";
import { Input, Select } from "../ui/fields.js";
import { Card } from "../ui/layout.js";
import { Empty, Note, Warnings } from "../ui/states.js";
import { ACTIONS, Listing } from "../ui/table.js";
import { bagColumns } from "./describe.js";
import { DatasetUpload } from "./upload.js";

const FILTERS = [
  ["", "All"],
  ["true", "Labelled"],
  ["false", "Unlabelled"],
];

/** The request that changes bags; without `bags`, it lacks its table. */
export function changeOf(dataset, bags) {
  return { method: "PATCH", path: path`datasets/${dataset.id}/bags`, json: bags && { bags } };
}

export function Bags({ dataset, onChange }) {
  const [filter, setFilter] = useState("");
  const [id, setId] = useState("");
  const query = { labelled: filter, id: useSettled(id) };
  const page = usePages(path`datasets/${dataset.id}/bags`, query, 10);
  useRefresh(page, dataset.revision);
  const edit = (bag) => html`<span class="row end">
    <${DialogButton} class="quiet" label="Edit" aria-label="Edit ${bagName(bag)}"
      title=${bagName(bag)}>
      ${(close) => html`<${EditBag} ...${{ dataset, bag }} onDone=${() => (close(), onChange())} />`}
    <//>
  </span>`;
  const actions = html`
    <${DialogButton} icon="upload" label="Labels from a table" title="Labels from a table" wide>
      ${() => html`<${LabelTable} dataset=${dataset} onDone=${onChange} />`}
    <//>
    <${DialogButton} icon="plus" label="Add bags" title="Add bags" wide>
      ${(close) => html`<${DatasetUpload} into=${dataset.id}
        featured=${dataset.has_external_scores ? ["score_columns"] : []}
        onDone=${() => (close(), onChange())} />`}
    <//>`;
  return html`<${Card} title="Bags" actions=${actions}>
    <div class="filters">
      <${Input} label="Find by exact id" type="search" value=${id} onChange=${setId} />
      <${Select} label="Show" options=${FILTERS} value=${filter} onChange=${setFilter} />
    </div>
    <${Listing} label="Bags" page=${page} keyOf=${(bag) => bag.index}
      columns=${[...bagColumns(dataset), { title: ACTIONS, cell: edit }]}
      empty=${html`<${Empty} title="No such bag">No bag matches these filters.<//>`} />
  <//>`;
}

export function LabelTable({ dataset, onDone }) {
  return html`<${TableForm} request=${changeOf(dataset)} to="set labels from a table"
    hint="Ids with labels, groups, tasks or external scores. An empty cell removes the bag's value."
    onDone=${onDone}>
    ${(now) => html`
      <${Note}>
        The table is applied. Labelled now: ${count(labelled(now))} of ${plural(now.n_bags, "bag")}.
      <//>
      <${Warnings} texts=${now.warnings} />`}
  <//>`;
}

/** Only the fields that were touched are sent, so another person's change of the rest stands. */
function EditBag({ dataset, bag, onDone }) {
  const [typed, setTyped] = useState({});
  const list = useId();
  const labels = labelsOf(dataset);
  const bind = (name) => ({
    value: typed[name] ?? String(bag[name] ?? ""),
    onChange: (text) => setTyped({ ...typed, [name]: text }),
  });
  const changes = Object.entries(typed).map(([name, text]) => {
    const value = name === "label" ? asLabel(text.trim(), labels) : text.trim();
    return [name, value === "" ? null : value];
  });
  const request = changeOf(dataset, [{ index: bag.index, ...Object.fromEntries(changes) }]);
  return html`<${RequestForm} request=${request} label="Save" to="change a bag" onDone=${onDone}
    unready=${!changes.length && "Nothing is changed yet."}>
    <${Input} label="Label" list=${list} hint="Empty leaves the bag unlabelled." ...${bind("label")} />
    <datalist id=${list}>${labels.map((label) => html`<option value=${String(label)} />`)}</datalist>
    <${Input} label="Group" hint="Such as the patient." ...${bind("group")} />
    <${Input} label="Task" hint="Such as the site." ...${bind("task")} />
  <//>`;
}
