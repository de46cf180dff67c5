// Modal dialogs. The browser traps the focus, closes on Escape, and gives the focus back.

import { html, useId, useLayoutEffect, useRef, useState } from "../lib/view.js";
import { Icon } from "./icon.js";

/** `children(close)` gives the content. */
export function Dialog({ title, wide, onClose, children }) {
  const element = useRef();
  const id = useId();
  const close = () => element.current?.close();
  useLayoutEffect(() => element.current.showModal(), []);
  return html`<dialog ref=${element} class=${wide ? "wide" : ""} aria-labelledby=${id}
    onClose=${onClose}>
    <h2 id=${id}>${title}</h2>
    ${children(close)}
    <button type="button" class="quiet close" aria-label="Close" onClick=${close}>
      <${Icon} name="close" />
    </button>
  </dialog>`;
}

export function DialogButton({ label, icon, title, wide, children, ...button }) {
  const [open, setOpen] = useState(false);
  return html`
    <button type="button" aria-haspopup="dialog" ...${button} onClick=${() => setOpen(true)}>
      ${icon && html`<${Icon} name=${icon} />`}${label}
    </button>
    ${
      open &&
      html`<${Dialog} title=${title} wide=${wide} onClose=${() => setOpen(false)}>
      ${children}
    <//>`
    }`;
}
