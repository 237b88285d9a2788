// The dependency graph, left to right: a packet stands right of all that it waits for.

import { get } from "../api.js";
import { h } from "../dom.js";
import { empty, heading, mark, packetLink, stateOf, toneOf } from "../parts.js";
import { link } from "../route.js";

const [WIDTH, HEIGHT, GAP_X, GAP_Y] = [232, 60, 56, 16];

export const load = ({ params }) => get("graph", params);

export function arrive() {
  document.querySelector(".node[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
}

export function render({ nodes, focus, truncated }) {
  const text = `${focus ? `Around ${focus}. ` : ""}Each arrow leads to a packet that waits.${truncated ? ` The nearest ${nodes.length} are shown.` : ""}`;
  const top = heading("Dependencies", text, focus && h("a.button", { href: link("graph") }, "Show all open work"));
  if (!nodes.length)
    return [top, empty("graph", "No packet waits for another", 'Order work with `charter add "..." --after ID`.')];
  return [
    top,
    h(
      "div.canvas",
      groups(nodes).map((group) => drawing(group, focus)),
    ),
  ];
}

// The sets of packets that are joined to each other, largest first.
function groups(nodes) {
  const leader = new Map();
  const find = (id) => (leader.has(id) ? find(leader.get(id)) : id);
  for (const node of nodes)
    for (const id of node.after) if (find(id) !== find(node.id)) leader.set(find(node.id), find(id));
  return [...Map.groupBy(nodes, (node) => find(node.id)).values()].sort((a, b) => b.length - a.length);
}

// A column and a row for each packet. An edge that skips columns keeps a row free in each, so it runs behind no packet.
function layOut(nodes) {
  const spots = new Map(nodes.map((node) => [node.id, { node }]));
  const column = (spot) => (spot.column ??= Math.max(-1, ...spot.node.after.map((id) => column(spots.get(id)))) + 1);
  const all = [...spots.values()];
  const edges = [];
  const lanes = new Map(); // edges from one packet share their free rows
  for (const spot of spots.values()) {
    column(spot);
    spot.from = spot.node.after.map((id) => {
      const path = [spots.get(id)];
      for (let at = path[0].column + 1; at < spot.column; at++) {
        const key = `${id} ${at}`;
        if (!lanes.has(key)) all.push(lanes.set(key, { column: at, from: [path.at(-1)] }).get(key));
        path.push(lanes.get(key));
      }
      edges.push([...path, spot]);
      return path.at(-1);
    });
  }
  for (const [, members] of [...Map.groupBy(all, column)].sort(([a], [b]) => a - b)) {
    const pull = (spot) => spot.from.reduce((sum, each) => sum + each.row, 0) / (spot.from.length || 1);
    let free = 0;
    for (const spot of members.sort((a, b) => pull(a) - pull(b)))
      free = (spot.row = Math.max(free, Math.floor(pull(spot)))) + 1;
  }
  return { all, edges };
}

function drawing(nodes, focus) {
  const { all, edges } = layOut(nodes);
  const left = (spot) => spot.column * (WIDTH + GAP_X);
  const top = (spot) => spot.row * (HEIGHT + GAP_Y);
  const [width, height] = [Math.max(...all.map(left)) + WIDTH, Math.max(...all.map(top)) + HEIGHT];
  const edge = (path) => {
    const curves = path.slice(1).map((spot, index) => {
      const [x, from, to] = [left(spot), top(path[index]) + HEIGHT / 2, top(spot) + HEIGHT / 2];
      return `M${x - GAP_X} ${from}C${x - GAP_X / 2} ${from} ${x - GAP_X / 2 - 8} ${to} ${x - 8} ${to}h${spot.node ? 6 : WIDTH + 8}`;
    });
    return h("path", { class: `from-${toneOf(path[0].node)}`, d: `${curves.join("")}m-4-4l4 4l-4 4` });
  };
  const box = ({ node, ...spot }) =>
    h(
      "a.node",
      {
        href: packetLink(node.id),
        title: node.title,
        "data-key": node.id,
        "data-item": true,
        "aria-current": node.id === focus && "true",
        "aria-description": node.after.length > 0 && `after ${node.after.join(", ")}`,
        style: { left: `${left(spot)}px`, top: `${top(spot)}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` },
      },
      h("span.row-title", node.title),
      h("span.meta", mark(toneOf(node)), h("span.row-title", stateOf(node)), h("code", node.id)),
    );
  return h(
    "div.group",
    { "data-key": nodes[0].id, style: { width: `${width}px`, height: `${height}px` } },
    h("svg", { width, height, "aria-hidden": "true" }, edges.map(edge)),
    all
      .filter((spot) => spot.node)
      .sort((a, b) => a.column - b.column || a.row - b.row)
      .map(box),
  );
}
