// Values as bars, in a table that a screen reader can read.

import { html } from "../lib/view.js";
import { Pager, useSlice } from "../ui/table.js";

/** The span of these values, and of zero. */
export function extent(values) {
  const low = values.reduce((least, value) => Math.min(least, value ?? 0), 0);
  const high = values.reduce((most, value) => Math.max(most, value ?? 0), 0);
  return { low, high: high > low ? high : 1 };
}

/** A bar from zero to `value`, on a scale from `low` to `high`. */
export function Bar({ value, low = 0, high = 1, colour = value < 0 ? "other" : "accent" }) {
  const share = (length) => `${(100 * length) / (high - low)}%`;
  const style = { left: share(Math.min(value, 0) - low), width: share(Math.abs(value)) };
  return html`<span class="lane"><i class=${colour} style=${style} /></span>`;
}

/** `rows` are { name, value }, and must keep their identity between renders. */
export function Bars({ label, rows, format, size = 10 }) {
  const [shown, pager] = useSlice(rows, size);
  const scale = extent(rows.map((row) => row.value));
  if (!rows.length) return null;
  return html`
    <table class="bars" aria-label=${label}>
      <tbody>
        ${shown.map(
          ({ name, value }) => html`<tr>
          <th scope="row"><span>${String(name)}</span></th>
          <td><${Bar} value=${value} ...${scale} /></td>
          <td class="numeric">${format(value)}</td>
        </tr>`,
        )}
      </tbody>
    </table>
    <${Pager} ...${pager} />`;
}
