// Accuracies with their 95% intervals, on one scale.

import { decimal, interval, percent, wholePercent } from "../lib/format.js";
import { html } from "../lib/view.js";

/** A row is an estimate of the service's, with a `name`, a `note` and a `colour`. */
export function Intervals({ rows }) {
  const ticks = ticksFor(rows);
  const at = (value) => `${(100 * (value - ticks[0])) / (ticks.at(-1) - ticks[0])}%`;
  const line = (row) => html`<tr class=${row.colour}>
    <th scope="row">${row.name}<span class="hint">${row.note}</span></th>
    <td class="numeric">
      <strong>${percent(row.accuracy)}</strong>
      <span class="hint">${interval(row)}</span>
    </td>
    <td class="scale" aria-hidden="true">
      <div>
        ${ticks.map((tick) => html`<i class="tick" style=${{ left: at(tick) }} />`)}
        <i class="span" style=${{ left: at(row.low), width: at(ticks[0] + row.high - row.low) }} />
        <i class="dot" style=${{ left: at(row.accuracy) }} />
      </div>
    </td>
    <td class="numeric aside" data-name="Balanced">${percent(row.balanced_accuracy)}</td>
    <td class="numeric aside" data-name="AUC">${decimal(row.auc)}</td>
  </tr>`;
  return html`<table class="intervals" aria-label="Accuracy with 95% intervals">
    <thead>
      <tr>
        <th scope="col">Model</th>
        <th scope="col" class="numeric">Accuracy</th>
        <td class="scale" aria-hidden="true">
          <div>${ticks.map(
            (tick) => html`<span
            style=${{ left: at(tick) }}>${wholePercent(tick)}</span>`,
          )}</div>
        </td>
        <th scope="col" class="numeric">Balanced</th>
        <th scope="col" class="numeric">AUC</th>
      </tr>
    </thead>
    <tbody>${rows.map(line)}</tbody>
  </table>`;
}

function ticksFor(rows) {
  const low = Math.min(...rows.map((row) => row.low));
  const high = Math.max(...rows.map((row) => row.high));
  const parts = high - low > 0.45 ? 5 : high - low > 0.2 ? 10 : 20;
  const first = Math.min(Math.floor(low * parts), parts - 1);
  const steps = Math.max(Math.ceil(high * parts) - first, 1);
  return Array.from({ length: Math.min(steps, parts) + 1 }, (_, step) => (first + step) / parts);
}
