// Evaluations side by side. A row is an evaluation, with a `name` and a `colour`.

import { Reliability } from "../charts/curves.js";
import { Intervals } from "../charts/intervals.js";
import { count, decimal, percent, plural, wholePercent } from "../lib/format.js";
import { html, useMemo } from "../lib/view.js";
import { Card } from "../ui/layout.js";
import { Warnings } from "../ui/states.js";
import { LongTable } from "../ui/table.js";
import { Confusion } from "./confusion.js";
import { RocCard } from "./roc.js";

const UNEQUAL =
  "The models were fitted on different ones of these bags, so their figures do not rest on the " +
  "same terms. Compare them on bags that neither has seen.";

/** `unit` is "bag" or "group", and `isWeighted` tells that class shares were given. */
export function Results({ rows, unit, isWeighted, curl }) {
  const order = [...new Set(rows.flatMap((row) => row.classes.map(String)))];
  const differ = (field) => rows.some((row) => row[field] !== rows[0][field]);
  const warnings = rows.flatMap((row) => row.warnings.map((text) => `${row.name}: ${text}`));
  const size = (row) => plural(row.n_bags, `labelled ${unit}`);
  const noteOf = (row) =>
    [
      differ("n_bags") && `on ${size(row)}`,
      row.n_seen > 0 && `fitted on ${count(row.n_seen)} of these bags`,
      row.review &&
        `answers ${wholePercent(row.review.kept)}, with ${percent(row.review.error)} wrong`,
    ]
      .filter(Boolean)
      .join("; ");
  const note = [
    !differ("n_bags") && `On ${size(rows[0])}.`,
    isWeighted && "Weighted to the site's class shares.",
    "Ranges are 95% intervals.",
  ];
  return html`
    <${Warnings} texts=${differ("n_seen") ? [UNEQUAL, ...warnings] : warnings} />
    <${Card} title="Accuracy" actions=${curl} note=${note.filter(Boolean).join(" ")}>
      <${Intervals} rows=${rows.map((row) => ({ ...row, note: noteOf(row) }))} />
    <//>
    <div class="columns">${rows.map((row) => html`<${Classes} ...${row} order=${order} />`)}</div>
    <div class="columns">${rows.map((row) => html`<${Confusion} ...${row} order=${order} />`)}</div>
    <div class="columns"><${RocCard} rows=${rows} /><${Calibration} rows=${rows} /></div>`;
}

const figure = (title, field, format) => ({
  title,
  numeric: true,
  by: (row) => row[field],
  cell: (row) => format(row[field]),
});
const COLUMNS = [
  { title: "Class", by: (row) => row.label, cell: (row) => row.shown ?? String(row.label) },
  figure("Count", "count", count),
  figure("Recall", "recall", percent),
  figure("Precision", "precision", percent),
];

function Classes({ name, order, per_class: known, unknown_labels: unknown }) {
  const rank = ({ label }) => order.indexOf(String(label));
  const rows = useMemo(
    () => [
      ...unknown.map((own) => ({ ...own, recall: 0, shown: `${own.label} (not known to it)` })),
      ...known.toSorted((a, b) => rank(a) - rank(b)),
    ],
    [known],
  );
  return html`<${Card} title="Classes of ${name}">
    <${LongTable} dense label="Classes of ${name}" columns=${COLUMNS} rows=${rows} size=${10} />
  <//>`;
}

function Calibration({ rows }) {
  const series = rows
    .filter((row) => row.calibration)
    .map(({ name, colour, calibration, ece }) => ({
      name: `${name}, error ${decimal(ece)}`,
      colour,
      points: calibration.map((bin) => ({ x: bin.confidence, y: bin.accuracy, n: bin.count })),
    }));
  const lacking = rows
    .filter((row) => !row.calibration)
    .map((row) => `${row.name} gives no probabilities.`);
  return html`<${Card} title="Calibration"
    note=${lacking.join(" ") || "Below the diagonal, a model is too sure of itself."}>
    ${series.length > 0 && html`<${Reliability} series=${series} />`}
  <//>`;
}
