// Labelled form controls. Each takes `value`, and calls `onChange` with the new one.

import { html, useId } from "../lib/view.js";

/** What the service takes as the name of a model or an alias. */
export const NAME_RULE = {
  required: true,
  pattern: "[A-Za-z][A-Za-z0-9._\\-]{0,127}",
  title: "A letter, then letters, digits, '.', '_' or '-'",
};

function Field({ label, hint, children }) {
  const id = useId();
  return html`<div class="field">
    <label for=${id}>${label}</label>
    ${children({ id, "aria-describedby": hint ? `${id}-hint` : undefined })}
    ${hint && html`<p class="hint" id="${id}-hint">${hint}</p>`}
  </div>`;
}

export function Input({ label, hint, value = "", onChange, ...rest }) {
  return html`<${Field} label=${label} hint=${hint}>
    ${(names) => html`<input autocomplete="off" autocapitalize="off" spellcheck=${false}
      ...${names} ...${rest} value=${value} onInput=${(event) => onChange(event.target.value)} />`}
  <//>`;
}

export function Lines({ label, hint, value, onChange }) {
  return html`<${Field} label=${label} hint=${hint}>
    ${(names) => html`<textarea rows="2" autocapitalize="off" spellcheck=${false} ...${names}
      value=${value} onInput=${(event) => onChange(event.target.value)} />`}
  <//>`;
}

/** `options` are [value, text] pairs. */
export function Select({ label, hint, value = "", onChange, options, ...rest }) {
  return html`<${Field} label=${label} hint=${hint}>
    ${(names) => html`<select ...${names} ...${rest} value=${value}
      onChange=${(event) => onChange(event.target.value)}>
      ${options.map(([own, text]) => html`<option key=${own} value=${own}>${text}</option>`)}
    </select>`}
  <//>`;
}

export function Check({ label, hint, value, onChange }) {
  const id = useId();
  return html`<div class="check">
    <input type="checkbox" id=${id} checked=${Boolean(value)} aria-describedby="${id}-hint"
      onChange=${(event) => onChange(event.target.checked)} />
    <div><label for=${id}>${label}</label><p class="hint" id="${id}-hint">${hint}</p></div>
  </div>`;
}

export function Group({ title, note, children }) {
  return html`<fieldset class="stack">
    <legend>${title}<span class="hint">${note}</span></legend>
    ${children}
  </fieldset>`;
}

export function Disclosure({ open, onChange, children }) {
  return html`<button type="button" class="quiet disclosure" aria-expanded=${open}
    onClick=${() => onChange(!open)}>${children}</button>`;
}

export function Switch({ label, value, onChange, options }) {
  const name = useId();
  return html`<div class="switch" role="radiogroup" aria-label=${label}>
    ${options.map(
      ([own, text]) => html`<label>
      <input type="radio" name=${name} checked=${own === value} onChange=${() => onChange(own)} />
      ${text}
    </label>`,
    )}
  </div>`;
}
