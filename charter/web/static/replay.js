// The slider that takes the whole board to a past moment. It moves through the log by seq.

import { h } from "./dom.js";
import { count, localTime } from "./format.js";
import { icon } from "./icons.js";
import { adjust, current, refresh } from "./route.js";

const PLAY_STEPS = 100;
const PLAY_STEP_MS = 250;
const MOVE_MS = 120; // browsers refuse a page that changes its address too often

let player = null;
let dragged = null; // where the thumb is, until the address has caught up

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

function play(from, last) {
  let seq = from < last ? from : 0;
  player = setInterval(() => {
    seq += Math.ceil(last / PLAY_STEPS);
    if (seq >= last) stop();
    goTo(seq, last);
  }, PLAY_STEP_MS);
}

function inputTime(timestamp) {
  const time = new Date(timestamp);
  return new Date(time - time.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
}

// `shown` is the answer on the page, whose `seq` and `ts` name its moment.
export function replay(status, shown) {
  const { at } = current().params;
  const last = Math.max(status.seq, shown?.seq ?? 0);
  const seq = dragged ?? (at ? (/^\d+$/.test(at) ? Number(at) : (shown?.seq ?? 0)) : last);
  const time = (at && shown?.ts) || status.ts;
  const toggle = () => (player ? stop() : play(seq, last), refresh());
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
      min: 1,
      max: last,
      value: seq,
      disabled: last < 2,
      "aria-label": "Moment in the history",
      "aria-valuetext": at ? `seq ${seq}, ${localTime(time)}` : "now",
      style: { "--filled": `${last < 2 ? 0 : (100 * (seq - 1)) / (last - 1)}%` },
      oninput: ({ target }) => drag(Number(target.value), last),
    }),
    h("span.seq", `seq ${count(at ? (shown?.seq ?? seq) : last)}`),
    h("input.moment", {
      type: "datetime-local",
      step: 1,
      value: inputTime(time),
      "aria-label": "Go to a time",
      onchange: jump,
    }),
    at
      ? h("button.now.button", { onclick: backToNow }, "Back to now")
      : h("span.now.live", { class: status.error ? "lost" : null }, status.error ? "Offline" : "Live"),
  ];
}
