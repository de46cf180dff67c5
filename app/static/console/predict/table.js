// Predictions as rows, for the page and for a file.

import { Bar } from "../charts/bars.js";
import { bagName, count, decimal, NONE, percent } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Badge } from "../ui/layout.js";

const EXTRAS = ["task", "group", "threshold", "review", "prediction_id"];

/** A group's row has the `index` of its first bag. */
export function rowsOf({ classes, predictions }) {
  const places = new Map(classes.map((label, place) => [label, place]));
  return predictions.map((own, index) => {
    const place = places.get(own.label);
    const chosen = { score: own.scores[place], probability: own.probabilities?.[place] };
    return { ...own, ...chosen, place, index: own.bags?.[0] ?? index };
  });
}

/** `sample` is any row. */
export function columnsFor(sample, onOpen) {
  const calibrated = sample.probability != null;
  const plain = (title, field, absent) =>
    field in sample && {
      title,
      minor: true,
      by: (row) => row[field],
      cell: (row) => row[field] ?? absent,
    };
  const opener = (row) => html`<button type="button" class="link" aria-haspopup="dialog"
    onClick=${() => onOpen(row)}>${bagName(row)}</button>`;
  const naming = sample.bags
    ? [
        {
          title: "Bags",
          minor: true,
          by: (row) => row.bags.length,
          cell: (row) => count(row.bags.length),
        },
        { title: "Group", by: bagName, cell: bagName },
      ]
    : [
        plain("Index", "index"),
        { title: "Bag", by: bagName, cell: opener },
        plain("Group", "group", NONE),
      ];
  return [
    ...naming,
    plain("Task", "task", "shared"),
    {
      title: "Label",
      by: (row) => row.label,
      cell: (row) => html`<span class="row">
        ${String(row.label)}${row.review && html`<${Badge} tone="warn">Review<//>`}
      </span>`,
    },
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

/** The cells of a file, with the columns of the service's own CSV. */
export function cellsOf(rows, { model, classes, predictions: [sample] }) {
  const each = (prefix, field) =>
    sample[field]
      ? classes.map((label, at) => [`${prefix}_${label}`, (row) => row[field][at]])
      : [];
  const direct = (field) => [field, (row) => row[field]];
  const columns = [
    ...["index", "id", "label"].map(direct),
    ...each("probability", "probabilities"),
    ...each("score", "scores"),
    ["model", () => model],
    ...EXTRAS.filter((field) => field in sample).map(direct),
    ...(sample.bags ? [["bags", (row) => row.bags.join(" ")]] : []),
  ];
  const cells = rows.map((row) => columns.map(([, cell]) => cell(row)));
  return [columns.map(([heading]) => heading), ...cells];
}
