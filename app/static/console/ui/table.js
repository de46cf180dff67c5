// Tables. A column is { title, cell(row), numeric, minor, by(row) }: a minor one is hidden on a
// phone, and one with `by` can be sorted.

import { count } from "../lib/format.js";
import { html, useMemo, useState } from "../lib/view.js";
import { Icon } from "./icon.js";

const collator = new Intl.Collator(undefined, { numeric: true });

export function Table({ label, columns, rows, keyOf, isCurrent, order, onSort }) {
  const kind = (column) =>
    [column.numeric && "numeric", column.minor && "minor"].filter(Boolean).join(" ");
  const heading = (column, place) => {
    const sign = order?.place === place ? order.sign : 0;
    return html`<th scope="col" class=${kind(column)}
      aria-sort=${sign ? (sign > 0 ? "ascending" : "descending") : undefined}>
      ${
        column.by && onSort
          ? html`<button type="button" onClick=${() => onSort({ place, sign: -sign || 1 })}>
            ${column.title}<${Icon} name=${sign < 0 ? "down" : "up"} />
          </button>`
          : column.title
      }
    </th>`;
  };
  return html`<div class="table">
    <table aria-label=${label}>
      <thead><tr>${columns.map(heading)}</tr></thead>
      <tbody>
        ${rows.map(
          (row) => html`<tr key=${keyOf?.(row)} aria-current=${isCurrent?.(row) || undefined}>
          ${columns.map((column) => html`<td class=${kind(column)}>${column.cell(row)}</td>`)}
        </tr>`,
        )}
      </tbody>
    </table>
  </div>`;
}

/** Sorts all the rows, and draws a page of them. `rows` must keep its identity between renders. */
export function LongTable({ columns, rows, size = 25, ...table }) {
  const [order, setOrder] = useState(null);
  const ordered = useMemo(
    () => (order ? sorted(rows, columns[order.place].by, order.sign) : rows),
    [rows, order],
  );
  const [shown, pager] = useSlice(ordered, size);
  return html`
    <${Table} ...${table} columns=${columns} rows=${shown} order=${order} onSort=${setOrder} />
    <${Pager} ...${pager} />`;
}

/** Return one page of `rows`, and the properties of its `Pager`. */
export function useSlice(rows, size) {
  const [place, setPlace] = useState({});
  const first = place.rows === rows ? place.first : 0;
  const turn = (step) => () => setPlace({ rows, first: first + step });
  const shown = rows.slice(first, first + size);
  const onNext = first + size < rows.length && turn(size);
  const onBack = first > 0 && turn(-size);
  return [shown, { first, count: shown.length, total: rows.length, onBack, onNext }];
}

export function Pager({ first, count: shown, total, turned, onBack, onNext }) {
  if (!onBack && !onNext && !turned) return null;
  const range = shown ? `${count(first + 1)}–${count(first + shown)}` : "";
  const button = (text, turn) =>
    html`<button type="button" aria-disabled=${!turn}
      onClick=${turn || undefined}>${text}</button>`;
  return html`<div class="row spread">
    <span class="hint" role="status">${range}${total && ` of ${count(total)}`}</span>
    <span class="row">${button("Previous", onBack)}${button("Next", onNext)}</span>
  </div>`;
}

function sorted(rows, by, sign) {
  const compare = (a, b) =>
    typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b);
  return rows
    .map((row) => [by(row), row])
    .sort(([a], [b]) => (a == null) - (b == null) || sign * compare(a, b))
    .map(([, row]) => row);
}
