// The view library. Whatever is put into an `html` template becomes text, never markup.

import htm from "../vendor/htm.min.js";
import { h } from "../vendor/preact.min.js";

export { render } from "../vendor/preact.min.js";
export * from "../vendor/preact-hooks.min.js";
export const html = htm.bind(h);
