// Zooming and panning a map. A view is a `zoom`, and the point `x`, `y` that lies at its centre.

import { useRef, useState } from "../lib/view.js";

const FEWEST_TILES = 8; // across the view, at the highest zoom

export function useView({ width, height }) {
  const whole = { zoom: 1, x: width / 2, y: height / 2 };
  const [view, setView] = useState(whole);
  const grip = useRef(null);
  const most = Math.max(Math.max(width, height) / FEWEST_TILES, 1);
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  function show({ zoom: wanted, x, y }) {
    const zoom = clamp(wanted, 1, most);
    const inside = (value, length) => clamp(value, length / zoom / 2, length - length / zoom / 2);
    setView({ zoom, x: inside(x, width), y: inside(y, height) });
  }
  const tilesAPixel = (canvas) => width / view.zoom / canvas.clientWidth;
  /** The map's point under the pointer, and how far from it a finger may be meant to reach. */
  function pointOf({ offsetX, offsetY, target }) {
    const scale = tilesAPixel(target);
    return {
      x: view.x + (offsetX - target.clientWidth / 2) * scale,
      y: view.y + (offsetY - target.clientHeight / 2) * scale,
      reach: Math.max(0.5, 4 * scale),
    };
  }
  return {
    ...view,
    most,
    pointOf,
    zoomBy: (factor, { x, y } = view) => show({ zoom: view.zoom * factor, x, y }),
    /** By shares of what is in view. */
    pan(right, down) {
      const [x, y] = [view.x + (right * width) / view.zoom, view.y + (down * height) / view.zoom];
      show({ ...view, x, y });
    },
    hold(event) {
      grip.current = { ...view, left: event.clientX, top: event.clientY };
      event.target.setPointerCapture(event.pointerId);
    },
    drag({ buttons, clientX, clientY, target }) {
      if (!buttons || !grip.current) return;
      const { x, y, left, top } = grip.current;
      const scale = tilesAPixel(target);
      show({ ...view, x: x - (clientX - left) * scale, y: y - (clientY - top) * scale });
    },
  };
}
