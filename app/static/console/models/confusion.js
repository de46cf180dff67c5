import { Heat, heaviest } from "../charts/heat.js";
import { count, percent } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Card } from "../ui/layout.js";

const MOST_CLASSES = 20;

export function Confusion({ name, colour, classes, confusion_matrix: matrix }) {
  const totals = matrix.map((row) => row.reduce((a, b) => a + b, 0));
  const places = heaviest(
    totals.map((total, place) => total - matrix[place][place]),
    MOST_CLASSES,
  );
  const names = classes.map(String);
  const cell = (truth, guess) => {
    const bags = matrix[truth][guess];
    const share = bags / (totals[truth] || 1);
    const title = `${percent(share)} of ${names[truth]} was called ${names[guess]}`;
    return { share, colour, title, text: bags ? count(bags) : "" };
  };
  const rows = places.map((truth) => ({
    name: names[truth],
    cells: places.map((guess) => cell(truth, guess)),
  }));
  const cut =
    places.length < classes.length ? ` These are the ${places.length} with most errors.` : "";
  return html`<${Card} title="Confusion matrix of ${name}"
    note="Rows are true classes, columns predicted ones.${cut}">
    <${Heat} label="Confusion matrix" columns=${places.map((place) => names[place])} rows=${rows} />
  <//>`;
}
