// Recorded predictions: finding them, giving them their true labels, and removing them.

import { TableForm } from "../files/table-form.js";
import { mayManage } from "../lib/access.js";
import { send } from "../lib/api.js";
import { count, moment, percent, plural } from "../lib/format.js";
import { useAction, usePages, useSettled } from "../lib/hooks.js";
import { labelFields, modelFor, outcomesOf } from "../lib/outcomes.js";
import { html, useState } from "../lib/view.js";
import { Flags } from "../predict/table.js";
import { Download } from "../ui/actions.js";
import { DialogButton } from "../ui/dialog.js";
import { Input, Select } from "../ui/fields.js";
import { Card } from "../ui/layout.js";
import { PreviewedForm } from "../ui/previewed.js";
import { Empty, Problem, Warnings } from "../ui/states.js";
import { Listing } from "../ui/table.js";

const FILTERS = new Map([
  ["All", {}],
  ["Without a true label", { labelled: false }],
  ["With a true label", { labelled: true }],
  ["Unfamiliar", { unfamiliar: true }],
]);

/** With an `outcome`, it has only the records of that one. */
export function Records({ model, outcome, onChange }) {
  const [search, setSearch] = useState("");
  const [filter, setFilter] = useState("All");
  const query = {
    model: model.ref,
    outcome,
    search: useSettled(search.trim()),
    ...FILTERS.get(filter),
  };
  const page = usePages("predictions", query, 10);
  const changed = () => (page.reload(), onChange?.());
  const classesOf = (record) => modelFor(model, record.outcome).classes;
  const chance = (own) => own.probabilities?.[classesOf(own).indexOf(own.label)];
  const isMixed = outcomesOf(model).length > 0 && !outcome;
  const columns = [
    {
      title: "Bag",
      cell: (own) => html`${own.id ?? html`<code>${own.prediction_id}</code>`}
        ${isMixed && html`<span class="hint">${own.outcome}</span>`}`,
    },
    {
      title: "Answer",
      cell: (own) => html`<span class="row">${String(own.label)}<${Flags} ...${own} /></span>`,
    },
    { title: "Probability", numeric: true, minor: true, cell: (own) => percent(chance(own)) },
    { title: "When", minor: true, cell: (own) => moment(own.created_at) },
    {
      title: "True label",
      cell: (own) =>
        html`<${TrueLabel} record=${own} classes=${classesOf(own)} onDone=${changed} />`,
    },
  ];
  const table = { path: "predictions", query: { ...query, output: "csv" }, saveAs: "records.csv" };
  const actions = html`
    <${DialogButton} icon="upload" label="True labels from a table" title="True labels from a table" wide>
      ${() => html`<${Feedback} query=${{ model: model.name, outcome }} onDone=${changed} />`}
    <//>
    <${Download} request=${table} label="Download CSV" />
    ${
      mayManage() &&
      html`<${DialogButton} class="quiet" label="Delete records" title="Delete these records?">
        ${(close) => html`<${Removal} query=${query} onDone=${() => (close(), changed())} />`}
      <//>`
    }`;
  return html`<${Card} title="Recorded predictions" note="Newest first." actions=${actions}>
    <div class="filters">
      <${Input} label="Search by id" type="search" value=${search} onChange=${setSearch} />
      <${Select} label="Show" value=${filter} onChange=${setFilter}
        options=${Array.from(FILTERS.keys(), (name) => [name, name])} />
    </div>
    <div class="records">
      <${Listing} label="Recorded predictions" page=${page} columns=${columns}
        keyOf=${(own) => `${own.prediction_id}/${own.outcome}`}
        empty=${html`<${Empty} title="No such prediction">No record matches these filters.<//>`} />
    </div>
  <//>`;
}

function TrueLabel({ record, classes, onDone }) {
  const { prediction_id: id, true_label: truth, outcome } = record;
  const [chosen, setChosen] = useState(null);
  const action = useAction(async (options, label) => {
    const labels = [{ prediction_id: id, ...labelFields([[outcome, label]]) }];
    await send({ path: "feedback", json: { labels } }, options);
    onDone();
  });
  const labels = truth == null || classes.includes(truth) ? classes : [...classes, truth];
  const isPending = chosen?.record === record && !action.error;
  function choose({ target }) {
    setChosen({ record, place: target.value });
    action.run(labels[target.value] ?? null);
  }
  const name = `True label of ${record.id ?? id}${outcome == null ? "" : ` for ${outcome}`}`;
  return html`
    <select class="slim" aria-label=${name} onChange=${choose}
      value=${isPending ? chosen.place : labels.indexOf(truth)}>
      <option value="-1">Not known</option>
      ${labels.map((label, place) => html`<option value=${place}>${String(label)}</option>`)}
    </select>
    <${Problem} error=${action.error} />`;
}

function Feedback({ query, onDone }) {
  return html`<${TableForm} request=${{ path: "feedback", query }} to="send feedback" onDone=${onDone}
    hint="The download with its true_label filled in, or any table of ids and labels">
    ${(result) => html`
      <p class="hint">
        ${plural(result.n_matched, "row")} matched ${plural(result.n_predictions, "prediction")}.
      </p>
      <${Warnings} texts=${result.warnings} />`}
  <//>`;
}

function Removal({ query, onDone }) {
  const describe = ({ n_predictions: n, n_labelled: nLabelled }) => html`<p>
    ${`The filters match ${plural(n, "record")}, ${count(nLabelled)} with a true label. `}
    They are deleted for good. Bags that were kept in a data set stay there.
  </p>`;
  return html`<${PreviewedForm} request=${{ method: "DELETE", path: "predictions", query }}
    label="Delete" kind="danger" to="delete records" describe=${describe}
    isIdle=${(found) => !found.n_predictions} onDone=${onDone} />`;
}
