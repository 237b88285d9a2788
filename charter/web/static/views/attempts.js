// A packet's attempts in order, and the checks, diff, output or prompt of the chosen one.

import { blobUrl } from "../api.js";
import { h } from "../dom.js";
import { capital, compact, dollars, duration } from "../format.js";
import { age, mark, packetLink, panel, terminal } from "../parts.js";
import { current } from "../route.js";
import { diff } from "./diff.js";

const TONES = { planned: "queued", interrupted: "blocked" };
const NOT_YET = {
  checks: "No check has run on this attempt.",
  diff: "No files are recorded. Charter records them when the agent ends.",
  output: "No output is recorded.",
};

export function attempts(answer) {
  const { requests, attempt } = answer;
  if (!attempt) return panel("Attempts", h("p.none", "No agent has worked on this packet."));
  const request = requests.find(({ id }) => id === attempt.id);
  const counts = { checks: request.checks.length, diff: attempt.files_changed };
  const tab = (name) =>
    h(
      "a",
      { href: packetLink(request.id, { tab: name }), "aria-current": name === attempt.tab && "page" },
      capital(name),
      counts[name] > 0 && h("span.faint", counts[name]),
      name === "output" && attempt.live && h("span.live", "live"),
    );
  return [
    panel(
      "Attempts",
      h(
        "ol.attempts",
        requests.map((each, index) => step(each, index, answer)),
      ),
    ),
    h(
      "section.evidence.panel",
      h(
        "nav.tabs",
        { "aria-label": "This attempt" },
        ["checks", "diff", "output", "prompt"].map(tab),
        h("span.faint", usage(request)),
      ),
      h(
        "div.evidence-body",
        { "data-key": `${request.id} ${attempt.tab}` },
        evidence(attempt) || h("p.none", NOT_YET[attempt.tab]),
      ),
    ),
  ];
}

function step(request, index, answer) {
  const { id, started_at: start, ended_at: end, usage } = request;
  const status = request.status === "running" && answer.card.owner_died ? "interrupted" : request.status;
  const facts = [
    request.runner,
    request.model,
    start && end && duration(new Date(end) - new Date(start)),
    usage.cost_usd !== null && dollars(usage.cost_usd),
  ];
  return h(
    "li",
    { "data-key": id },
    h(
      "a",
      {
        href: packetLink(id, { tab: current().params.tab }),
        "aria-current": id === answer.attempt.id && "true",
        "data-item": true,
      },
      mark(TONES[status] ?? status, status),
      h("strong", `Attempt ${index + 1}`),
      h("span.row-title", request.reason ?? status),
      h("span.meta", facts.filter(Boolean).join(" · "), age(request.created_at, answer)),
    ),
  );
}

function usage({ id, usage, exit_code }) {
  const tokens = Object.entries({ in: usage.input_tokens, cached: usage.cache_read_tokens, out: usage.output_tokens });
  const counts = tokens.filter(([, number]) => number).map(([name, number]) => `${compact(number)} ${name}`);
  return [id, exit_code !== null && `exit ${exit_code}`, counts.length && `tokens: ${counts.join(", ")}`]
    .filter(Boolean)
    .join(" · ");
}

function evidence({ tab, body, checks, with_originals: originals, live }) {
  if (tab === "checks")
    return (
      checks.length > 0 && [
        checks.map(check),
        originals.length > 0 && h("p.none", "With the original protected files:"),
        originals.map(check),
      ]
    );
  if (!body) return null;
  if (tab === "diff")
    return body.text ? [diff(body.text), download(body)] : h("p.none", "This attempt changed no file.");
  if (!body.text) return h("p.none", live ? "Nothing has been printed yet." : "The agent printed nothing.");
  return [terminal(body.text, { "data-follow": tab === "output" }), download(body)];
}

function check({ run, output }) {
  const word = run.flaky
    ? "flaky"
    : run.passed
      ? "passed"
      : run.exit_code === null
        ? "ran out of time"
        : `exit ${run.exit_code}`;
  const tone = run.flaky ? "unverified" : run.passed ? "done" : run.required ? "failed" : "unverified";
  const facts = [
    word,
    run.type,
    !run.required && "optional",
    run.origin === "charter.toml" && run.origin,
    duration(run.duration_ms),
  ];
  return h(
    "details.check",
    { open: !run.passed },
    h("summary", mark(tone), h("code", run.command), h("span.faint", facts.filter(Boolean).join(" · "))),
    run.criterion && h("p.none", `Proves: ${run.criterion}`),
    output.text ? terminal(output.text) : h("p.none", "It printed nothing."),
    download(output),
  );
}

function download({ cut, blob }) {
  return (
    cut &&
    h(
      "p.none",
      "This is long, so its middle is left out. ",
      h("a", { href: blobUrl(blob), download: true }, "Download all of it"),
    )
  );
}
