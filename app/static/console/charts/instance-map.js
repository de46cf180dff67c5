// A bag's instances as tiles at their coordinates. A slide may have 100,000, hence the canvas.

import { number, signed } from "../lib/format.js";
import { html, useEffect, useMemo, useRef, useState } from "../lib/view.js";
import { palette } from "./palette.js";

const SIDE = 900; // canvas pixels, about two to each on the screen
const LEAST_TILE = 3;
const MOST_RINGS = 5;
const FULL_COLOUR_QUANTILE = 0.99;

/** `instances` come largest contribution first. */
export function InstanceMap({ instances, label }) {
  const canvas = useRef();
  const colours = palette.use();
  const map = useMemo(() => layOut(instances), [instances]);
  const [pointed, setPointed] = useState(null);
  useEffect(() => draw(canvas.current.getContext("2d"), map, colours), [map, colours]);
  function point({ offsetX, offsetY, target }) {
    const [x, y] = [offsetX, offsetY].map((offset) => (offset * map.width) / target.clientWidth);
    const reach = Math.max(map.tile / 2, 6);
    setPointed(
      map.tiles.find((tile) => Math.abs(tile.x - x) <= reach && Math.abs(tile.y - y) <= reach),
    );
  }
  return html`<figure class="map">
    <canvas ref=${canvas} width=${map.width} height=${map.height} role="img"
      aria-label="Map of the instances' contributions"
      onPointerMove=${point} onPointerDown=${point} onPointerLeave=${() => setPointed(null)} />
    <figcaption class="legend">
      ${
        pointed
          ? `Instance ${instanceName(pointed)}: ${signed(pointed.contribution)}`
          : html`
          <span><i class="key accent" />for ${label}</span>
          <span><i class="key other" />against</span>
          <span><i class="key ring" />strongest</span>`
      }
    </figcaption>
  </figure>`;
}

export function instanceName({ index, coords }) {
  const place = coords?.map((value) => (Number.isInteger(value) ? value : number(value)));
  return place ? `${index} at (${place.join(", ")})` : String(index);
}

function layOut(instances) {
  const axes = [0, 1].map((axis) => measure(instances.map(({ coords }) => coords[axis] ?? 0)));
  const [across, down] = axes;
  const longest = Math.max(across.length, down.length) || 1;
  // The grid's pitch or, where the instances lie on no grid, a size at which they stay apart.
  const scattered = axes.some(({ count }) => count > 0.9 * instances.length) && down.count > 1;
  const pitch = Math.min(across.step, down.step, longest);
  const step = scattered ? longest / Math.max(2 * Math.sqrt(instances.length), 16) : pitch;
  const scale = SIDE / (longest + step);
  const tile = Math.max(step * scale, LEAST_TILE);
  const place = (value, { start }) => (value - start) * scale + tile / 2;
  const tiles = instances.map((instance) => ({
    ...instance,
    x: place(instance.coords[0], across),
    y: place(instance.coords[1] ?? 0, down),
  }));
  const [width, height] = axes.map(({ length }) => Math.ceil(length * scale + tile));
  return { tiles, tile, width, height };
}

function measure(values) {
  const marks = Float64Array.from(new Set(values)).sort();
  const gaps = marks
    .slice(1)
    .map((mark, place) => mark - marks[place])
    .sort();
  const step = gaps[gaps.length >> 1] ?? Infinity;
  return { start: marks[0], length: marks.at(-1) - marks[0], step, count: marks.length };
}

function draw(context, { tiles, tile, width, height }, colours) {
  // The few instances that win a codeword would leave all the others blank, so they saturate.
  const sizes = Float64Array.from(tiles, (own) => Math.abs(own.contribution))
    .filter(Boolean)
    .sort();
  const full = sizes[Math.floor(FULL_COLOUR_QUANTILE * sizes.length)] ?? 1;
  const half = tile > 12 ? tile * 0.47 : tile / 2;
  const fill = ({ x, y }, colour, opacity) => {
    const [left, top, right, bottom] = [x - half, y - half, x + half, y + half].map(Math.round);
    Object.assign(context, { fillStyle: colour, globalAlpha: Math.min(opacity, 1) });
    context.fillRect(left, top, right - left, bottom - top);
  };
  context.clearRect(0, 0, width, height);
  for (const own of tiles) fill(own, colours.line, 1);
  for (const own of tiles) {
    const colour = own.contribution < 0 ? colours.other : colours.accent;
    fill(own, colour, Math.abs(own.contribution) / full);
  }
  Object.assign(context, { strokeStyle: colours.text, lineWidth: 4, globalAlpha: 1 });
  const isStrong = (own) => own.contribution > tiles[0].contribution / 2;
  for (const { x, y } of tiles.slice(0, MOST_RINGS).filter(isStrong)) {
    context.beginPath();
    context.arc(x, y, 18, 0, 2 * Math.PI);
    context.stroke();
  }
}
