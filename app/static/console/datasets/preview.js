// What a file would become, before it is stored.

import { Roles } from "../files/reading.js";
import { count, some } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Figures } from "../ui/layout.js";
import { Warnings } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { bagColumns, figuresOf } from "./describe.js";

const NO_LABELS =
  "No bag has a label. Adapting needs none; if you have a table of them, add it above.";

export function Preview({ dataset }) {
  const classes = dataset.label_counts.map((own) => `${own.label} (${count(own.count)})`);
  return html`<section class="stack preview" aria-label="Preview">
    <h3>How the file reads</h3>
    <${Warnings} texts=${dataset.warnings} />
    <${Figures} items=${figuresOf(dataset)} />
    <p>
      ${classes.length ? `Labels: ${some(classes, 12)}.` : NO_LABELS}
    </p>
    <${Roles} reading=${dataset.reading} />
    <${Table} dense label="Some of the bags" columns=${bagColumns(dataset)} rows=${dataset.preview} />
  </section>`;
}
