// What the work came to, what it cost and who waited, from the same reports as `charter stats`.

import { get } from "../api.js";
import { h } from "../dom.js";
import { capital, compact, count, dollars, duration, percent, plural } from "../format.js";
import { empty, figure, heading, panel, problem, table } from "../parts.js";
import { here } from "../route.js";

const SPANS = [14, 30, 90];
const DAY_MS = 86_400_000;
const MAX_ROWS = 20;

const TEXTS = ["who", "second_model", "waiting_for", "test", "command"];
const VERIFIED = ["proven", "tested", "untested"];
const OUTCOMES = [...VERIFIED, "revised", "unverified", "idle", "held", "failed", "rejected", "reverted"];
const PROOFS = ["hidden_test", "independent_test", "given_test", "own_test", "untested"];
const CHOICES = ["mended", "took_first", "took_second", "sent_note"];
const SPENDING = ["per_accepted_usd", "spent_usd", "failures_usd", "revisions_usd"];
const WAITS = ["total_seconds", "median_seconds", "p90_seconds"];
const PARTS = ["waiting", "setup", "agent", "checks", "landing", "people"];

const spanOf = (params) => SPANS.find((days) => days === Number(params.days)) ?? SPANS[0];
const total = (rows, ...columns) => rows.flatMap((row) => columns.map((name) => row[name] ?? 0)).reduce(add, 0);
const add = (sum, value) => sum + value;

// The lower panels come after the first are drawn, one request at a time, and only for the latest load.
let rest = {}; // { of, answer or error }
let latest;
let queue = Promise.resolve();

export async function load({ params }) {
  const asked = (latest = { at: params.at ?? "", days: spanOf(params) });
  const first = { ...(await get("charts", asked)), of: JSON.stringify(asked) };
  queue = queue.then(async () => {
    if (asked !== latest) return;
    const outcome = await get("charts", { ...asked, part: "rest" }).then(
      (answer) => ({ answer }),
      (error) => ({ error }),
    );
    rest = { of: first.of, ...outcome };
    dispatchEvent(new Event("redraw"));
  });
  return first;
}

export function isStale(answer, status) {
  const parts = [answer, rest.of === answer.of && rest.answer].filter(Boolean);
  return parts.some((part) => part.seq !== status.seq || part.last_day !== dayOf(Date.now()));
}

export function render(answer, { params }) {
  const { outcomes, throughput, pass_rate: rates } = answer;
  const span = spanOf(params);
  const spans = SPANS.map((days) =>
    h("a", { href: here({ days }), "aria-current": days === span && "true" }, `${days} days`),
  );
  const command = `charter stats --since ${answer.since}${params.at ? ` --at ${answer.seq}` : ""}`;
  const source = ["Each day in UTC, as in ", h("code", command), " and the reports that the panels name"];
  const top = heading("Charts", source, h("nav.segments", { "aria-label": "Span" }, spans));
  if (!total(throughput, "done", "failed", "attempts"))
    return [top, empty("chart", "No work ended in these days", "Run some with `charter agent --exec`.")];
  const days = everyDay(answer, span);
  return [
    top,
    figures(answer),
    report("What the work came to", "outcomes", outcomes, ["who", "packets", "verified_rate", ...OUTCOMES]),
    report("Cost of a change", "cost_per_packet", answer.cost_per_packet, ["who", "accepted", ...SPENDING]),
    answer.time.map(timeSpent),
    chart("Throughput", days, { done: (day) => day.done, failed: (day) => day.failed }, compact, { least: 2 }),
    h(
      "div.pair",
      chart("First-attempt pass rate", days, { passed: (day) => day.pass_rate }, percent, { least: 1 }),
      chart("Cost", days, { known: (day) => day.cost_usd }, (usd) => `$${compact(usd)}`, { least: 0.02 }),
    ),
    report("Pass rate by model", "pass_rate", rates, ["who", "first_attempts", "passed", "pass_rate"]),
    rest.of !== answer.of ? h("p.none", "Working out the rest…") : rest.error ? problem(rest.error) : more(rest.answer),
  ];
}

function figures({ outcomes, throughput, pass_rate: rates }) {
  const [done, attempts, spent, unknown] = ["done", "attempts", "cost_usd", "unknown_cost"].map((column) =>
    total(throughput, column),
  );
  const [packets, firsts] = [total(outcomes, "packets"), total(rates, "first_attempts")];
  const share = (...columns) => percent(packets ? total(outcomes, ...columns) / packets : null);
  const [tested, untested] = [total(outcomes, "tested"), total(outcomes, "untested")];
  return h(
    "div.figures",
    figure("Done", count(done), `${count(total(throughput, "failed"))} failed`),
    figure("Proven", share("proven"), `of ${plural(packets, "result")} judged`),
    figure("Verified", share(...VERIFIED), `${count(tested)} tested, ${count(untested)} untested`),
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
  );
}

function more({ proof, cost, rework, waiting, flaky_tests: flaky }) {
  const pairs = proof.filter((row) => row.second_opinions);
  const who = pairs.length ? ["who", "second_model"] : ["who"];
  return [
    report("Tests of the verified work", "proof", proof, [...who, "verified", "with_test_rate", ...PROOFS]),
    report("Second opinions", "proof", pairs, [
      ...who,
      "second_opinions",
      "disagreed",
      ...CHOICES,
      "per_disagreement_usd",
    ]),
    report("Cost by model", "cost", cost, ["who", "attempts", "reviews", "second_opinions", "cost_usd"]),
    report("Rework after review", "rework", rework, ["who", "delivered", "rework_rate", "revised", "turned_down"]),
    report("Waiting for people", "waiting", waiting, ["waiting_for", "waits", ...WAITS, "still_waiting"]),
    report("Flaky tests", "flaky_tests", flaky, ["test", "command", "runs", "flakes", "flake_rate"]),
  ];
}

const named = (title, name, ...content) => panel(title, h("code.source", name), content);

// Each heading is the name of the report's column, so it means what it does in `charter stats`.
function report(title, name, rows, columns) {
  if (!rows.length) return null;
  const headers = columns.map((column) => capital(column.replace(/_(seconds|usd)$/, "").replaceAll("_", " ")));
  const lines = rows.slice(0, MAX_ROWS).map((row) => columns.map((column) => cell(column, row)));
  const numeric = columns.map((column) => !TEXTS.includes(column));
  const left = rows.length > MAX_ROWS && h("small", `and ${count(rows.length - MAX_ROWS)} more`);
  return named(title, name, table(headers, lines, numeric), left);
}

function timeSpent(row) {
  const share = (part) => (row.total_seconds ? row[`${part}_seconds`] / row.total_seconds : 0);
  const slice = (part) => h("span", { class: `for-${part}`, style: { width: `${100 * share(part)}%` } });
  const key = (part) =>
    h(
      "li",
      { class: `for-${part}` },
      h("span", capital(part)),
      h("strong", cell(`${part}_seconds`, row)),
      h("small", percent(share(part))),
    );
  return named(
    "Where the time went",
    "time",
    h("p.none", `${cell("total_seconds", row)} in the lives of ${plural(row.packets, "packet")}`),
    h("div.shares", { "aria-hidden": "true" }, PARTS.map(slice)),
    h("ul.share-keys", PARTS.map(key)),
  );
}

const namePart = (name) => name && [h("span", name), " "];

function cell(column, row) {
  if (column === "who") return h("span.who", [row.agent, row.runner, row.model].map(namePart));
  const value = row[column];
  if (value === null) return "–";
  if (column.endsWith("_rate")) return percent(value);
  if (column.endsWith("_usd")) return `${value && row.unknown_cost_share ? "at least " : ""}${dollars(value)}`;
  if (column.endsWith("_seconds")) return duration(value * 1000);
  return TEXTS.includes(column) ? value : count(value);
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
  return named(
    title,
    "throughput",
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
