// Saying how common each class is at a site. `value` has a number, or its text, for each class.

import { number } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Group, Input } from "./fields.js";

const TOLERANCE = 0.02; // the service's, for shares that were rounded

/** Return the `shares` to send, or the `fault` that keeps them back. Both lack if none is given. */
export function readShares(value, classes) {
  const typed = new Map(Object.entries(value ?? {}));
  const given = classes.map(String).filter((name) => (typed.get(name) ?? "") !== "");
  if (!given.length) return {};
  const shares = given.map((name) => [name, Number(typed.get(name))]);
  const sum = shares.reduce((total, [, share]) => total + share, 0);
  const oneTakesTheRest = given.length === classes.length - 1 && sum <= 1;
  return oneTakesTheRest || Math.abs(sum - 1) <= TOLERANCE
    ? { shares: Object.fromEntries(shares) }
    : { fault: `The class shares sum to ${number(sum)}, and must sum to 1.` };
}

export function ClassShares({ classes, value, onChange, note }) {
  const typed = new Map(Object.entries(value ?? {}));
  const names = classes.map(String);
  const even = Number((1 / names.length).toPrecision(3));
  const field = (name) => html`<${Input} key=${name} label=${name} aria-label="Share of ${name}"
    type="number" step="any" min="0" max="1" value=${typed.get(name)}
    onChange=${(share) => onChange({ ...value, [name]: share })} />`;
  return html`<${Group} title="Class shares at the site" note=${note}>
    <div class="fields small">${names.map(field)}</div>
    <div class="row">
      <button type="button"
        onClick=${() => onChange(Object.fromEntries(names.map((name) => [name, even])))}>
        All equally common
      </button>
      ${typed.size > 0 && html`<button type="button" onClick=${() => onChange()}>Not known</button>`}
    </div>
  <//>`;
}
