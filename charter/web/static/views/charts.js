// What the work came to, what it cost and who waited, from the same reports as `charter stats`.

import { get } from "../api.js";
import { h } from "../dom.js";
import { capital, compact, count, dollars, duration, percent, plural } from "../format.js";
import { empty, figure, heading, panel, table } from "../parts.js";
import { here } from "../route.js";

const SPANS = [14, 30, 90];
const DAY_MS = 86_400_000;
const ROUNDING_USD = 0.005;
const MAX_ROWS = 20;

const WHO = ["agent", "runner", "model"];
const TEXTS = [...WHO, "waiting_for", "test", "command"];
const OUTCOMES = ["proven", "unproven", "unverified", "idle", "held", "failed", "rejected", "reverted"];
const PROOFS = ["hidden_test", "given_test", "own_test", "unproven"];
const FIRST_TRIES = ["first_tries", "first_proven_rate", "first_verified_rate"];
const REWORK = ["revised", "turned_down", "revision_cost_usd"];
const TIMES = ["total_seconds", "median_seconds", "p90_seconds"];

const spanOf = (params) => SPANS.find((days) => days === Number(params.days)) ?? SPANS[0];
const total = (rows, column) => rows.reduce((sum, row) => sum + (row[column] ?? 0), 0);

export const load = ({ params }) => get("charts", { at: params.at ?? "", days: spanOf(params) });
export const isStale = (answer, status) => answer.seq !== status.seq || answer.last_day !== dayOf(Date.now());

export function render(answer, { params }) {
  const { outcomes, throughput, pass_rate: rates, cost, since } = answer;
  const span = spanOf(params);
  const spans = SPANS.map((days) =>
    h("a", { href: here({ days }), "aria-current": days === span && "true" }, `${days} days`),
  );
  const source = ["Each day in UTC, as in ", h("code", `charter stats --since ${since}`)];
  const top = heading("Charts", source, h("nav.segments", { "aria-label": "Span" }, spans));
  const [done, failed, attempts] = ["done", "failed", "attempts"].map((column) => total(throughput, column));
  if (!(done || failed || attempts))
    return [top, empty("chart", "No work ended in these days", "Run some with `charter agent --exec`.")];
  const days = everyDay(answer, span);
  const [packets, proven, unproven] = ["packets", "proven", "unproven"].map((column) => total(outcomes, column));
  const share = (part) => percent(packets ? part / packets : null);
  const [firsts, spent, unknown] = [
    total(rates, "first_attempts"),
    total(throughput, "cost_usd"),
    total(throughput, "unknown_cost"),
  ];
  const reviews = spent - total(cost, "cost_usd"); // the daily cost has them, and that of each model's attempts does not
  return [
    top,
    h(
      "div.figures",
      figure("Done", count(done), `${count(failed)} failed`),
      figure("Proven", share(proven), `of ${plural(packets, "packet")} judged`),
      figure("Verified", share(proven + unproven), `${count(unproven)} with no proof`),
      figure("Attempts", count(attempts), done > 0 && `${(attempts / done).toFixed(1)} for each packet done`),
      figure(
        "Passed first time",
        percent(firsts ? total(rates, "passed") / firsts : null),
        plural(firsts, "first attempt"),
      ),
      figure(
        "Cost",
        dollars(spent || (unknown ? null : 0)),
        unknown > 0 && `leaves out ${plural(unknown, "attempt")} of unknown cost`,
      ),
    ),
    report("What the work came to", outcomes, [...WHO, "packets", "proven_rate", "verified_rate", ...OUTCOMES]),
    report("Proof", answer.proof, [...WHO, "verified", "with_proof_rate", ...PROOFS]),
    chart("Throughput", days, { done: (day) => day.done, failed: (day) => day.failed }, compact, { least: 2 }),
    h(
      "div.pair",
      chart("First-attempt pass rate", days, { passed: (day) => day.pass_rate }, percent, { least: 1 }),
      chart("Cost", days, { known: (day) => day.cost_usd }, (usd) => `$${compact(usd)}`, { least: 0.02 }),
    ),
    report("Pass rate by model", rates, [...WHO, ...FIRST_TRIES, "first_attempts", "pass_rate"]),
    panel("Cost by model", costByModel(cost, reviews)),
    report("Rework after review", answer.rework, [...WHO, "delivered", "rework_rate", ...REWORK]),
    report("Waiting for people", answer.waiting, ["waiting_for", "waits", ...TIMES, "still_waiting"]),
    report("Flaky tests", answer.flaky_tests, ["test", "command", "runs", "flakes", "flake_rate"]),
  ];
}

// Each heading is the name of the report's column, so it means what it does in `charter stats`.
function report(title, rows, columns) {
  if (!rows.length) return null;
  const headers = columns.map((column) => capital(column.replace(/_(seconds|usd)$/, "").replaceAll("_", " ")));
  const lines = rows.slice(0, MAX_ROWS).map((row) => columns.map((column) => cell(column, row[column])));
  const numeric = columns.map((column) => !TEXTS.includes(column));
  const more = rows.length > MAX_ROWS && h("small", `and ${count(rows.length - MAX_ROWS)} more`);
  return panel(title, table(headers, lines, numeric), more);
}

function cell(column, value) {
  if (value === null) return "–";
  if (column.endsWith("_rate")) return percent(value);
  if (column.endsWith("_usd")) return dollars(value);
  if (column.endsWith("_seconds")) return duration(value * 1000);
  return TEXTS.includes(column) ? value : count(value);
}

const knownCost = (row) =>
  `${row.cost_usd !== null && row.unknown_cost_share ? "at least " : ""}${dollars(row.cost_usd)}`;

function costByModel(rows, reviews) {
  const runner = (row) => [row.runner, row.model].filter(Boolean).join(" · ");
  const lines = rows.map((row) => [runner(row), row.agent, count(row.attempts), knownCost(row)]);
  if (reviews > ROUNDING_USD) lines.push(["Reviews", "", "", dollars(reviews)]);
  return table(["Runner", "Agent", "Attempts", "Cost"], lines, [false, false, true, true]);
}

const dayOf = (time) => new Date(time).toISOString().slice(0, 10);

// Quiet days too, which the report leaves out.
function everyDay({ throughput, last_day }, span) {
  const rows = new Map(throughput.map((row) => [row.day, row]));
  const days = Array.from({ length: span }, (_, index) => dayOf(new Date(last_day) - (span - 1 - index) * DAY_MS));
  return days.map((day) => ({ day, ...rows.get(day) }));
}

// The least round number that holds `value` and has a round half.
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 4, 6, 8, 10].map((step) => step * unit).find((top) => top >= value);
}

function chart(title, days, series, format, { least }) {
  const picks = Object.entries(series);
  const top = ceiling(
    Math.max(least, ...days.map((day) => picks.reduce((sum, [, pick]) => sum + (pick(day) ?? 0), 0))),
  );
  const date = (day) =>
    new Date(day.day).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
  const dated = (index) => (days.length - 1 - index) % Math.ceil(days.length / 5) === 0;
  const column = (day, index) => {
    const known = picks.filter(([, pick]) => typeof pick(day) === "number");
    const label = `${date(day)}: ${known.map(([name, pick]) => `${format(pick(day))} ${name}`).join(", ") || "no figure"}`;
    return h(
      "div.day",
      {
        role: "img",
        "aria-label": label,
        tabindex: -1,
        "data-step": true,
        class: index > days.length / 2 ? "late" : null,
      },
      known.map(([name, pick]) => h("span", { class: name, style: { height: `${(100 * pick(day)) / top}%` } })),
    );
  };
  return panel(
    title,
    picks.length > 1 &&
      h(
        "div.legend",
        picks.map(([name]) => h("span", { class: name }, name)),
      ),
    h(
      "div.chart",
      h(
        "div.scale",
        [top, top / 2, 0].map((value) => h("span", format(value))),
      ),
      h("div.days", { tabindex: 0, "data-steps": "ArrowLeft ArrowRight" }, days.map(column)),
      h(
        "div.dates",
        days.map((day, index) => h("span", dated(index) && date(day))),
      ),
    ),
  );
}
