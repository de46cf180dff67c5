// A table whose cells are shaded by their value.

import { html } from "../lib/view.js";

/** A row is { name, cells }, and a cell { share, text, title, colour }, its share from 0 to 1. */
export function Heat({ label, corner, columns, rows }) {
  const heading = (name) => html`<span class="clipped" title=${name}>${name}</span>`;
  const upright = columns.length > 4 && columns.some((name) => name.length > 3);
  const cell = ({ share, text, title, colour = "accent" }) =>
    html`<td class=${colour} style=${{ "--share": share }} title=${title}>${text}</td>`;
  return html`<div class="heat" tabindex="0" role="group" aria-label=${label}>
    <table class=${upright ? "upright" : ""}>
      <thead>
        <tr><td>${corner}</td>${columns.map(
          (name) => html`<th
          scope="col">${heading(name)}</th>`,
        )}</tr>
      </thead>
      <tbody>
        ${rows.map(
          (row) => html`<tr><th
          scope="row">${heading(row.name)}</th>${row.cells.map(cell)}</tr>`,
        )}
      </tbody>
    </table>
  </div>`;
}

/** The places of the `most` largest weights, in their own order. */
export function heaviest(weights, most) {
  const places = weights.map((_, place) => place).sort((a, b) => weights[b] - weights[a]);
  return places.slice(0, most).sort((a, b) => a - b);
}
