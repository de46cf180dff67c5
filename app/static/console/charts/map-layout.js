// Where a bag's instances go on its map, in units of one tile.

const LEAST_ROW = 20; // so that a short sequence's tiles are not huge
const ROW_PITCH = 1.35; // the space between a strip's rows shows that they are one line, wrapped
const WIDE_GAP = 0.2; // of an axis; a wider empty stretch is shortened, to leave room for the rest

/** Return the `tiles`, the map's `width` and `height`, and whether it `isStrip` or `isShortened`. */
export function layOut(instances) {
  const along = (axis) => instances.map(({ coords }) => coords?.[axis] ?? 0);
  const axes = [along(0), along(1)].map(measure);
  const varied = axes.filter(({ marks }) => marks.length > 1);
  if (varied.length === 2) return plane(instances, axes);
  return strip(instances, varied[0]?.values ?? instances.map(({ index }) => index));
}

/** A sequence, wrapped like text. */
function strip(instances, positions) {
  const width = Math.max(Math.ceil(Math.sqrt(2 * instances.length)), LEAST_ROW);
  const order = [...instances.keys()].sort(
    (a, b) => positions[a] - positions[b] || instances[a].index - instances[b].index,
  );
  const tiles = [];
  order.forEach((place, rank) => {
    const [x, y] = [rank % width, Math.floor(rank / width) * ROW_PITCH];
    tiles[place] = { ...instances[place], x: x + 0.5, y: y + 0.5 };
  });
  const height = (Math.ceil(instances.length / width) - 1) * ROW_PITCH + 1;
  return { tiles, width, height, isStrip: true };
}

function plane(instances, axes) {
  const [across, down] = axes.map(shortened);
  const longest = Math.max(across.length, down.length);
  // The grid's pitch or, where the instances lie on no grid, a size at which they stay apart.
  const isScattered = axes.some(({ marks }) => marks.length > 0.9 * instances.length);
  const step = isScattered
    ? longest / Math.max(2 * Math.sqrt(instances.length), 16)
    : Math.min(...axes.map((axis) => axis.step));
  const tiles = instances.map((instance, place) => ({
    ...instance,
    x: across.offsets[place] / step + 0.5,
    y: down.offsets[place] / step + 0.5,
  }));
  const [width, height] = [across, down].map(({ length }) => length / step + 1);
  return { tiles, width, height, isShortened: across.isShortened || down.isShortened };
}

function measure(values) {
  const marks = Float64Array.from(new Set(values)).sort();
  const gaps = marks.slice(1).map((mark, place) => mark - marks[place]);
  return { values, marks, gaps, step: gaps.toSorted()[(gaps.length - 1) >> 1] };
}

function shortened({ values, marks, gaps, step }) {
  const isWide = (gap) => gap > WIDE_GAP * (marks.at(-1) - marks[0]) && gap > 10 * step;
  const filled = gaps.reduce((sum, gap) => sum + (isWide(gap) ? 0 : gap), 0);
  const kept = Math.max(filled / 10, 3 * step);
  const offsetOf = new Map([[marks[0], 0]]);
  let length = 0;
  gaps.forEach((gap, place) => {
    length += isWide(gap) ? kept : gap;
    offsetOf.set(marks[place + 1], length);
  });
  const offsets = values.map((value) => offsetOf.get(value));
  return { offsets, length, isShortened: gaps.some(isWide) };
}
