// A version's recorded predictions, and giving them their true labels.

import { TableForm } from "../files/table-form.js";
import { send } from "../lib/api.js";
import { count, moment, NONE, percent, plural, some } from "../lib/format.js";
import { useAction, usePages, useSettled } from "../lib/hooks.js";
import { html, useState } from "../lib/view.js";
import { DialogButton } from "../ui/dialog.js";
import { Input } from "../ui/fields.js";
import { Card } from "../ui/layout.js";
import { Empty, Note, Problem, Warnings } from "../ui/states.js";
import { Listing } from "../ui/table.js";

export function Records({ model, onFeedback }) {
  const [id, setId] = useState("");
  const page = usePages("predictions", { model: model.ref, id: useSettled(id) }, 10);
  const changed = () => (page.reload(), onFeedback());
  const chance = (own) => own.probabilities?.[model.classes.indexOf(own.label)];
  const columns = [
    { title: "Bag", cell: (own) => own.id ?? html`<code>${own.prediction_id}</code>` },
    { title: "Answer", cell: (own) => String(own.label) },
    { title: "Probability", numeric: true, minor: true, cell: (own) => percent(chance(own)) },
    { title: "When", minor: true, cell: (own) => moment(own.created_at) },
    {
      title: "True label",
      cell: (own) =>
        html`<${TrueLabel} record=${own} classes=${model.classes} onDone=${changed} />`,
    },
  ];
  const actions = html`<${DialogButton} icon="upload" label="True labels from a table"
    title="True labels from a table" wide>
    ${() => html`<${TableForm} request=${{ path: "feedback", query: { model: model.name } }}
      hint="A column of labels, and one of bag ids or prediction_id" to="send feedback"
      onDone=${changed}>
      ${(result) => html`<${Matched} result=${result} />`}
    <//>`}
  <//>`;
  return html`<${Card} title="Recorded predictions" note="Newest first." actions=${actions}>
    <div class="filters">
      <${Input} label="Find by exact id" type="search" value=${id} onChange=${setId} />
    </div>
    <${Listing} label="Recorded predictions" page=${page} columns=${columns}
      keyOf=${(own) => own.prediction_id}
      empty=${html`<${Empty} title="No such prediction">No recorded bag has this id.<//>`} />
  <//>`;
}

function TrueLabel({ record, classes, onDone }) {
  const { prediction_id: id, true_label: truth } = record;
  const [chosen, setChosen] = useState(null);
  const action = useAction(async (options, label) => {
    await send({ path: "feedback", json: { labels: [{ prediction_id: id, label }] } }, options);
    onDone();
  });
  const labels = truth == null || classes.includes(truth) ? classes : [...classes, truth];
  const isPending = chosen?.record === record && !action.error;
  function choose({ target }) {
    setChosen({ record, place: target.value });
    action.run(labels[target.value] ?? null);
  }
  return html`
    <select class="slim" aria-label="True label of ${record.id ?? id}" onChange=${choose}
      value=${isPending ? chosen.place : labels.indexOf(truth)}>
      <option value="-1">${NONE}</option>
      ${labels.map((label, place) => html`<option value=${place}>${String(label)}</option>`)}
    </select>
    <${Problem} error=${action.error} />`;
}

function Matched({ result: { n_matched: nMatched, n_predictions: nFound, unmatched, warnings } }) {
  const lost = `No recorded prediction was found for ${count(unmatched.length)}: ${some(unmatched)}`;
  return html`
    ${
      nMatched > 0 &&
      html`<${Note}>
      ${plural(nMatched, "label")} matched ${plural(nFound, "prediction")}.
    <//>`
    }
    <${Warnings} texts=${[...(unmatched.length ? [lost] : []), ...warnings]} />`;
}
