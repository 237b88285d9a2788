// The slider that takes the whole board to a past moment. Each step is the end of a command, so each shows a change.

import { get } from "./api.js";
import { h } from "./dom.js";
import { count, localTime } from "./format.js";
import { icon } from "./icons.js";
import { adjust, current, redraw } from "./route.js";

const PLAY_STEPS = 100;
const PLAY_STEP_MS = 250;
const MOVE_MS = 120; // browsers refuse a page that changes its address too often
const REST_RATIO = 20; // while a run keeps writing, finding the stops takes at most a twentieth of the time

let known = { seq: 0, stops: [] };
let restsUntil = 0;
let player = null;
let dragged = null; // the seq under the thumb, until the address has caught up
let drawn = null; // the address whose view is on the page

addEventListener("drawn", ({ detail }) => (drawn = detail));

export async function learnStops(last) {
  if (known.seq === last || dragged !== null || performance.now() < restsUntil) return;
  const start = performance.now();
  restsUntil = Infinity;
  known = await get("moments").catch(() => known);
  restsUntil = performance.now() + REST_RATIO * (performance.now() - start);
  redraw();
}

function goTo(seq, last) {
  adjust({ at: seq < last ? seq : null });
}

function drag(seq, last) {
  stop();
  const waiting = dragged !== null;
  dragged = seq;
  if (waiting) return;
  setTimeout(() => {
    goTo(dragged, last);
    dragged = null;
  }, MOVE_MS);
}

function stop() {
  clearInterval(player);
  player = null;
}

export function backToNow() {
  stop();
  adjust({ at: null });
}

function play(stops, from) {
  const end = stops.length - 1;
  let step = from < end ? from : 0;
  player = setInterval(() => {
    if (drawn !== location.hash) return; // a slow view is waited for, so that no step goes unseen
    step = Math.min(end, step + Math.ceil(end / PLAY_STEPS));
    if (step === end) stop();
    goTo(stops[step], stops[end]);
  }, PLAY_STEP_MS);
}

function inputTime(timestamp) {
  const time = new Date(timestamp);
  return new Date(time - time.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
}

// `shown` is the answer on the page, whose `seq` and `ts` name its moment.
export function replay(status, shown, isOld) {
  const { at } = current().params;
  const last = Math.max(status.seq, shown?.seq ?? 0);
  const seq = dragged ?? (at ? (/^\d+$/.test(at) ? Number(at) : (shown?.seq ?? 0)) : last);
  const time = (at && shown?.ts) || status.ts;
  const stops = [...known.stops.filter((each) => each < last), last];
  const [step, end] = [
    Math.max(
      0,
      stops.findLastIndex((each) => each <= seq),
    ),
    stops.length - 1,
  ];
  const toggle = () => (player ? stop() : play(stops, step), redraw());
  // The end of the chosen second, since the field shows no fraction.
  const jump = ({ target }) => target.value && adjust({ at: new Date(+new Date(target.value) + 999).toISOString() });
  return [
    h(
      "button.button.quiet",
      { disabled: last < 2, onclick: toggle },
      icon(player ? "pause" : "play"),
      h("span", player ? "Pause" : "Replay"),
    ),
    h("input", {
      type: "range",
      min: 0,
      max: end,
      value: step,
      disabled: last < 2,
      "aria-label": "Moment in the history",
      "aria-valuetext": at ? `seq ${seq}, ${localTime(time)}` : "now",
      style: { "--filled": `${end && (100 * step) / end}%` },
      oninput: ({ target }) => drag(stops[target.value], last),
    }),
    h("span.seq", `seq ${count(at ? (shown?.seq ?? seq) : last)}`),
    h("input.moment", {
      type: "datetime-local",
      step: 1,
      value: inputTime(time),
      "aria-label": "Go to a time",
      onchange: jump,
    }),
    at ? h("button.now.button", { onclick: backToNow }, "Back to now") : freshness(status, isOld),
  ];
}

function freshness({ error, old_mirror }, isOld) {
  if (error) return h("span.now.live.lost", "Offline");
  if (old_mirror) return h("span.now.live.old", "Old mirror");
  return isOld ? h("span.now.live.old", "Old result") : h("span.now.live", "Live");
}
