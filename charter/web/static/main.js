// Drawing the view that the address names, and again whenever the ledger moves.
//
// A view exports `load(route)` and `render(answer, route, { canAct, status })`. It may export `title(answer)`,
// `arrive(route)`, `isStale(answer, status)` if it decides when to load again, and `isOld(answer, status)`.

import { get } from "./api.js";
import { h, update } from "./dom.js";
import { capital } from "./format.js";
import { header, needsYou } from "./header.js";
import { empty, notice, problem } from "./parts.js";
import { learnStops, replay } from "./replay.js";
import { current, link } from "./route.js";
import { comeBack, following, leave } from "./scrolling.js";
import * as board from "./views/board.js";
import * as charts from "./views/charts.js";
import * as graph from "./views/graph.js";
import * as land from "./views/land.js";
import * as packets from "./views/packet.js";
import * as review from "./views/review.js";
import * as specs from "./views/specs.js";
import * as sql from "./views/sql.js";

const POLL_MS = 1000;
const RUNNING_MS = 5000; // a runner's death appends no event, so running work is read again this often
const VIEWS = new Map(Object.entries({ review, board, graph, packets, specs, charts, sql, land }));
const [top, main, bottom] = ["top", "view", "replay"].map((id) => document.getElementById(id));

let status = { seq: 0, ts: new Date().toISOString(), read_only: true };
let shown = {}; // { address, route, time, answer or error }
const loading = new Map(); // by view: whether it was asked for again meanwhile

// One request at a time for each view, so that a drag of the slider never builds a queue.
async function load() {
  const [address, route] = [location.hash, current()];
  if (loading.has(route.view)) return loading.set(route.view, true);
  loading.set(route.view, false);
  const slow = setTimeout(() => showWaiting(route), address === shown.address ? 2000 : 300);
  const loaded = { address, route, time: Date.now() };
  try {
    loaded.answer = await VIEWS.get(route.view)?.load(route);
  } catch (error) {
    loaded.error = error;
  }
  clearTimeout(slow);
  main.removeAttribute("aria-busy");
  const again = loading.get(route.view);
  loading.delete(route.view);
  if (current().view !== route.view) return;
  if (current().id !== route.id) return load();
  main.removeAttribute("data-leaving");
  const moved = subject(loaded) !== subject(shown);
  shown = loaded;
  draw();
  if (moved && !comeBack(main, address)) VIEWS.get(route.view)?.arrive?.(route);
  dispatchEvent(new CustomEvent("drawn", { detail: address }));
  if (again) load();
}

function showWaiting(route) {
  if (current().view !== route.view) return;
  if (shown.route?.view === route.view) return main.setAttribute("aria-busy", "true");
  update(
    main,
    h("div.loading", empty("running", "Reading the history", "On a large ledger, the first time takes a while.")),
  );
}

// What a page is about. While that stays the same, so does the scrolling.
function subject({ route, answer }) {
  return route && `${route.view} ${route.params.page} ${route.params.status} ${answer?.card?.id}`;
}

function content(view, { route, answer, error }) {
  const home = h("a.button", { href: link("review", { at: null }) }, "Go to the review");
  if (!view) return empty("search", "There is no such view", "Check the address.", home);
  if (error) return empty("failed", error.message, error.hint, error.code !== "offline" && home);
  const canAct = !(status.read_only || status.error || status.old_mirror || route.params.at);
  return view.render(answer, route, { canAct, status });
}

function draw() {
  update(top, header(status));
  if (shown.route?.view !== current().view) return;
  const { route, answer } = shown;
  const view = VIEWS.get(route.view);
  const page = h(
    "div.page",
    { class: `${view ? route.view : "unknown"}-page`, "data-key": route.view },
    status.error && !shown.error && problem(status.error),
    status.old_mirror && notice(h("strong", "This may be out of date."), h("span", status.old_mirror)),
    content(view, shown),
  );
  following(() => update(main, page));
  update(bottom, replay(status, answer, answer && view.isOld?.(answer, status)));
  bottom.classList.toggle("past", Boolean(route.params.at));
  const name = (answer && view.title?.(answer)) || capital(route.view);
  document.title = `${needsYou(status) ? `(${needsYou(status)}) ` : ""}${name} · ${status.project ?? "Charter"}`;
}

function isStale() {
  const { route, answer, error } = shown;
  if (!route) return false;
  if (error?.code === "offline") return true;
  if (error) {
    // A view that failed is tried again once for each new seq.
    const hasMoved = shown.seq !== status.seq;
    shown.seq = status.seq;
    return hasMoved;
  }
  const view = VIEWS.get(route.view);
  if (!view || route.params.at) return false;
  const running = answer.counts?.running > 0 || answer.packet?.owner?.run;
  if (running && Date.now() - shown.time > RUNNING_MS) return true;
  return view.isStale ? view.isStale(answer, status) : answer.seq !== status.seq;
}

async function poll() {
  const before = status;
  status = await get("status").catch((error) => ({ ...status, error }));
  if (!status.error && isStale()) await load();
  // Ages move on by themselves, so an unchanged page is still drawn each minute.
  status.minute = new Date().getMinutes();
  if (JSON.stringify(before) !== JSON.stringify(status)) draw();
  if (!status.error) learnStops(status.seq);
}

addEventListener("hashchange", () => {
  const { view, id } = current();
  main.toggleAttribute("data-leaving", view !== shown.route?.view || id !== shown.route?.id);
  if (shown.address !== location.hash && !loading.size) leave(main, shown.address);
  update(top, header(status));
  load();
});
addEventListener("redraw", draw);
addEventListener("refresh", () => poll().then(draw));

await poll();
await load();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  if (!document.hidden) await poll();
}
