import { access } from "../lib/access.js";
import { bagName, count, percent, plural } from "../lib/format.js";
import { modelLink } from "../lib/router.js";
import { saveTable } from "../lib/save.js";
import { html, useMemo, useState } from "../lib/view.js";
import { Curl } from "../ui/actions.js";
import { Input, Select } from "../ui/fields.js";
import { Icon } from "../ui/icon.js";
import { Card } from "../ui/layout.js";
import { Empty, Note, Warnings } from "../ui/states.js";
import { PagedTable, useOrder } from "../ui/table.js";
import { BagDialog } from "./bag.js";
import { prediction } from "./request.js";
import { cellsOf, columnsFor, rowsOf } from "./table.js";

const LARGE_FILE_BYTES = 100e6;
const LARGE_FILE =
  "Opening a bag sends this large file again. Store it as a data set to send it only once.";
const FILE_NAME = "predictions.csv";

export function Results({ reply, bags }) {
  const [search, setSearch] = useState("");
  const [filter, setFilter] = useState("");
  const [opened, setOpened] = useState(null);
  const rows = useMemo(() => rowsOf(reply), [reply]);
  const filters = useMemo(() => filterOptions(reply.classes, rows), [rows]);
  const found = useMemo(() => {
    const text = search.trim().toLowerCase();
    const passes = (row) => (filter === "review" ? row.review : row.place === Number(filter));
    return rows.filter(
      (row) => (!filter || passes(row)) && bagName(row).toLowerCase().includes(text),
    );
  }, [rows, search, filter]);
  const columns = columnsFor(rows[0], setOpened);
  const [ordered, sorting] = useOrder(found, columns);
  const by = rows[0].bags && "group";
  const whole = {
    ...prediction(bags, { model: reply.model, by, output: "csv" }),
    saveAs: FILE_NAME,
  };
  const actions = html`
    <button type="button" disabled=${!found.length}
      onClick=${() => saveTable(cellsOf(ordered, reply), FILE_NAME)}>
      <${Icon} name="download" />
      ${found.length < rows.length ? `Download ${plural(found.length, "row")} as CSV` : "Download CSV"}
    </button>
    <${Curl} request=${whole} to="download every prediction, unsorted" />`;
  const advice = bags.file?.size > LARGE_FILE_BYTES ? [LARGE_FILE] : [];
  const how = by
    ? "A group has the mean of its bags' scores."
    : "Open a bag to see what decided it.";
  return html`
    <${Warnings} texts=${[...reply.warnings, ...advice]} />
    ${rows[0].prediction_id && html`<${Recorded} model=${reply.model} />`}
    <${Card} title=${plural(rows.length, "prediction")} actions=${actions}
      note="By ${reply.model}. ${how}">
      <${ThresholdNote} classes=${reply.classes} rows=${rows} />
      <div class="filters">
        <${Input} label="Search by id" type="search" value=${search} onChange=${setSearch} />
        <${Select} label="Predicted label" options=${filters} value=${filter} onChange=${setFilter} />
      </div>
      ${
        found.length
          ? html`<${PagedTable} label="Predictions" columns=${columns} rows=${ordered} ...${sorting} />`
          : html`<${Empty} title="No such bag">No prediction matches these filters.<//>`
      }
    <//>
    ${
      opened &&
      html`<${BagDialog} row=${opened} reply=${reply} bags=${bags}
      onClose=${() => setOpened(null)} />`
    }`;
}

function Recorded({ model }) {
  return html`<${Note}>
    These answers are recorded.${" "}
    ${
      !access.get().predictOnly &&
      html`<a href=${modelLink(model, { tab: "service" })}>
      Give their true labels
    </a>`
    }
  <//>`;
}

/** Without this, "yes, 10%" looks broken. */
function ThresholdNote({ classes, rows }) {
  const thresholds = new Set(rows.map((row) => row.threshold));
  if (thresholds.has(undefined)) return null;
  const from = thresholds.size > 1 ? "that differs by task" : `of ${percent(rows[0].threshold)}`;
  return html`<p class="hint" role="note">
    This model says “${String(classes[1])}” from a probability ${from}, not from one half.
  </p>`;
}

function filterOptions(classes, rows) {
  const counts = classes.map(() => 0);
  for (const row of rows) counts[row.place] += 1;
  const options = classes.map((label, at) => [String(at), `${label} (${count(counts[at])})`]);
  const doubted = count(rows.filter((row) => row.review).length);
  const review = "review" in rows[0] ? [["review", `For a person to review (${doubted})`]] : [];
  return [["", "All"], ...review, ...options];
}
