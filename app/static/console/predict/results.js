import { Bar } from "../charts/bars.js";
import { bagName, count, decimal, percent, plural } from "../lib/format.js";
import { html, useMemo, useState } from "../lib/view.js";
import { Download } from "../ui/actions.js";
import { Input, Select } from "../ui/fields.js";
import { Card } from "../ui/layout.js";
import { Empty, Warnings } from "../ui/states.js";
import { LongTable } from "../ui/table.js";
import { BagDialog } from "./bag.js";
import { prediction } from "./request.js";

const LARGE_FILE_BYTES = 100e6;
const LARGE_FILE =
  "Opening a bag sends this large file again. Store it as a data set to send it only once.";

export function Results({ reply, bags }) {
  const [search, setSearch] = useState("");
  const [place, setPlace] = useState("");
  const [opened, setOpened] = useState(null);
  const rows = useMemo(() => rowsOf(reply), [reply]);
  const labels = useMemo(() => labelOptions(reply.classes, rows), [rows]);
  const found = useMemo(() => {
    const text = search.trim().toLowerCase();
    const matches = (row) => bagName(row).toLowerCase().includes(text);
    return rows.filter((row) => (!place || row.place === Number(place)) && matches(row));
  }, [rows, search, place]);
  const advice = bags.file?.size > LARGE_FILE_BYTES ? [LARGE_FILE] : [];
  const csv = {
    ...prediction(bags, { model: reply.model, output: "csv" }),
    saveAs: "predictions.csv",
  };
  return html`
    <${Warnings} texts=${[...reply.warnings, ...advice]} />
    <${Card} title=${plural(rows.length, "prediction")}
      note="By ${reply.model}. Open a bag to see what decided it."
      actions=${html`<${Download} request=${csv} label="Download CSV" />`}>
      <div class="filters">
        <${Input} label="Search by id" type="search" value=${search} onChange=${setSearch} />
        <${Select} label="Predicted label" options=${labels} value=${place} onChange=${setPlace} />
      </div>
      ${
        found.length
          ? html`<${LongTable} label="Predictions" columns=${columnsFor(rows[0], setOpened)}
            rows=${found} />`
          : html`<${Empty} title="No such bag">No prediction matches these filters.<//>`
      }
    <//>
    ${
      opened &&
      html`<${BagDialog} row=${opened} model=${reply.model} bags=${bags}
      onClose=${() => setOpened(null)} />`
    }`;
}

function rowsOf({ classes, predictions }) {
  const places = new Map(classes.map((label, place) => [label, place]));
  return predictions.map(({ id, label, task, scores, probabilities }, index) => {
    const place = places.get(label);
    return {
      index,
      id,
      label,
      task,
      place,
      score: scores[place],
      probability: probabilities?.[place],
    };
  });
}

function labelOptions(classes, rows) {
  const counts = classes.map(() => 0);
  for (const row of rows) counts[row.place] += 1;
  const options = classes.map((label, place) => [
    String(place),
    `${label} (${count(counts[place])})`,
  ]);
  return [["", "All"], ...options];
}

function columnsFor(sample, open) {
  const calibrated = sample.probability != null;
  return [
    {
      title: "Index",
      minor: true,
      by: (row) => row.index,
      cell: (row) => html`<span class="muted">${row.index}</span>`,
    },
    {
      title: "Bag",
      by: bagName,
      cell: (row) => html`<button type="button" class="link" aria-haspopup="dialog"
      onClick=${() => open(row)}>
        ${bagName(row)}
      </button>`,
    },
    sample.task !== undefined && {
      title: "Task",
      minor: true,
      by: (row) => row.task,
      cell: (row) => row.task ?? "shared",
    },
    { title: "Label", by: (row) => row.label, cell: (row) => String(row.label) },
    calibrated && {
      title: "Probability",
      numeric: true,
      by: (row) => row.probability,
      cell: (row) => html`<span class="with-bar">
        <${Bar} value=${row.probability} /><span>${percent(row.probability)}</span>
      </span>`,
    },
    {
      title: "Score",
      numeric: true,
      minor: calibrated,
      by: (row) => row.score,
      cell: (row) => decimal(row.score),
    },
  ].filter(Boolean);
}
