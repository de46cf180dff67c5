// The theme's colours, for whatever is drawn on a canvas.

import { createStore } from "../lib/store.js";

const NAMES = ["accent", "other", "muted", "line", "surface", "sunken", "text"];

export const palette = createStore(read());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => palette.set(read()));

function read() {
  const style = getComputedStyle(document.documentElement);
  const colours = NAMES.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]);
  return { ...Object.fromEntries(colours), font: style.fontFamily };
}
