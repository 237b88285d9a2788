// Line icons on a grid of 16.

import { h } from "./dom.js";

const RING = "M8 1.9a6.1 6.1 0 1 0 0 12.2A6.1 6.1 0 0 0 8 1.9Z";
const PATHS = {
  queued: RING,
  waiting: RING,
  running: `${RING}M8 5a3 3 0 0 1 0 6ZM9.3 6.3v3.4`,
  blocked: `${RING}M6.5 6v4M9.5 6v4`,
  held: "M1.3 8Q4 3.5 8 3.5T14.7 8Q12 12.5 8 12.5T1.3 8ZM8 6.2a1.8 1.8 0 1 0 0 3.6 1.8 1.8 0 0 0 0-3.6Z",
  failed: `${RING}M6 6l4 4M10 6l-4 4`,
  done: `${RING}M5.5 8.2l1.8 1.8 3.3-3.7`,
  unverified: `${RING}M5.2 8.6q1.4-2 2.8-.6t2.8-.6`,
  cancelled: `${RING}M3.8 12.2l8.4-8.4`,
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM10.4 10.4l3.1 3.1",
  theme: `${RING}M8 2v12M8 4.5h4.8M8 7h6M8 9.5h5.8M8 12h4.4`,
  keys: "M1.5 4h13v8h-13ZM4 6.6h.1M6.7 6.6h.1M9.3 6.6h.1M12 6.6h.1M5 9.5h6",
  play: "M5 3.2v9.6L12.6 8Z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  back: "M10 3.5 5.5 8l4.5 4.5",
  next: "M6 3.5 10.5 8 6 12.5",
  graph: "M1.5 6.2h4v3.6h-4ZM10.5 2h4v3.6h-4ZM10.5 10.4h4V14h-4ZM5.5 8H8M10.5 3.8H8v8.4h2.5",
  document: "M3.5 1.8h6l3 3v9.4h-9ZM6 8h4M6 10.8h4",
  chart: "M2 13.5h12M4.5 11V8M8 11V3M11.5 11V6",
  table: "M2 3h12v10H2ZM2 6.5h12M6.5 6.5V13",
  board: "M2 2.5h3v11H2ZM6.5 2.5h3V10h-3ZM11 2.5h3V7h-3Z",
};

export function icon(name) {
  return h(
    "svg.icon",
    { viewBox: "0 0 16 16", "aria-hidden": "true", class: `icon-${name}` },
    h("path", { d: PATHS[name] }),
  );
}
