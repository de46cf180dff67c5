import { Heat, heaviest } from "../charts/heat.js";
import { count, percent } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Card } from "../ui/layout.js";

const MOST_CLASSES = 20;

const sum = (values) => values.reduce((a, b) => a + b, 0);

/** `order` lists the classes' names, so that two models' matrices read alike. */
export function Confusion({ name, colour, classes, confusion_matrix: matrix, order }) {
  const errors = matrix.map((row, place) => sum(row) - row[place]);
  const rank = (place) => order.indexOf(String(classes[place]));
  const shown = heaviest(errors, MOST_CLASSES).sort((a, b) => rank(a) - rank(b));
  const rest = [...classes.keys()].filter((place) => !shown.includes(place));
  const parts = shown.map((place) => ({ name: String(classes[place]), places: [place] }));
  if (rest.length) parts.push({ name: `${rest.length} other`, places: rest });
  const cell = (truth, guess) => {
    const rows = truth.places.map((place) => matrix[place]);
    const bags = sum(rows.flatMap((row) => guess.places.map((place) => row[place])));
    const share = bags / (sum(rows.map(sum)) || 1);
    const title = `${percent(share)} of ${truth.name} was called ${guess.name}`;
    return { share, colour, title, text: bags ? count(bags) : "" };
  };
  const rows = parts.map((truth) => ({
    name: truth.name,
    cells: parts.map((guess) => cell(truth, guess)),
  }));
  const cut = rest.length
    ? ` The ${shown.length} with most errors are named, and the rest are taken together.`
    : "";
  return html`<${Card} title="Confusion matrix of ${name}"
    note="Rows are true classes, columns predicted ones.${cut}">
    <${Heat} label="Confusion matrix" columns=${parts.map((part) => part.name)} rows=${rows} />
  <//>`;
}
