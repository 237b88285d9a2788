// A packet's attempts in order, and the checks, diff, output or prompt of the chosen one.

import { askRevision } from "../actions.js";
import { blobUrl } from "../api.js";
import { commenting, unsentComments } from "../comments.js";
import { h } from "../dom.js";
import { capital, compact, dollars, duration, plural } from "../format.js";
import { whyTestsChanged } from "../grounds.js";
import { age, mark, packetLink, panel, terminal } from "../parts.js";
import { current } from "../route.js";
import { diff } from "./diff.js";

const TONES = { planned: "queued", interrupted: "blocked" };
const NOT_YET = {
  checks: "No check has run on this attempt.",
  diff: "No files are recorded. Charter records them when the agent ends.",
  output: "No output is recorded.",
};

// The focus goes there too, so that the arrow keys reach a diff's lines or scroll the output.
export function showEvidence() {
  document.querySelector(".evidence :is([open] > .lines, .evidence-body > .terminal)")?.focus({ preventScroll: true });
  const evidence = document.querySelector(".evidence");
  evidence?.scrollIntoView({ block: evidence.offsetHeight > innerHeight / 2 ? "start" : "nearest" });
}

export function attempts(answer, canAct) {
  const { requests, attempt } = answer;
  if (!attempt) return panel("Attempts", h("p.none", "No agent has worked on this packet."));
  const request = requests.find(({ id }) => id === attempt.id);
  const takesComments = canAct && answer.card.offers.revise && attempt.id === answer.card.worked;
  const counts = { checks: request.checks.length, diff: attempt.files_changed };
  const tab = (name) =>
    h(
      "a",
      {
        href: packetLink(request.id, { tab: name }),
        "aria-current": name === attempt.tab && "page",
        "aria-keyshortcuts": name === "diff" && "d",
        onclick: () =>
          name === attempt.tab ? showEvidence() : addEventListener("drawn", showEvidence, { once: true }),
      },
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
        attempt.tab === "diff" && attempt.id === answer.card.worked && whyTestsChanged(answer.card),
        evidence(attempt, takesComments && commenting(answer.card)) || h("p.none", NOT_YET[attempt.tab]),
      ),
      takesComments && attempt.tab === "diff" && reviewBar(answer),
    ),
  ];
}

function reviewBar({ card, seq }) {
  const waiting = unsentComments(card).length;
  const how = ["To comment on a line, click its number, or reach it with the arrow keys and press ", h("kbd", "Enter")];
  return h(
    "div.review-bar",
    h("span.faint", waiting ? `${plural(waiting, "comment")}, not sent yet` : how),
    waiting > 0 && h("button.button.primary", { onclick: () => askRevision(card, seq) }, "Send as one revision"),
  );
}

function step(request, index, answer) {
  const { id, usage } = request;
  const status = request.status === "running" && answer.card.owner_died ? "interrupted" : request.status;
  const facts = [
    request.runner,
    request.model,
    answer.agent_ms[id] !== null && duration(answer.agent_ms[id]),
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

function evidence({ tab, body, checks, with_originals: originals, live, elsewhere }, comments) {
  if (tab === "checks")
    return (
      checks.length > 0 && [
        checks.map(check),
        originals.length > 0 && h("p.none", "With the original protected files:"),
        originals.map(check),
      ]
    );
  if (!body) return null;
  if (tab === "diff" && body.files)
    return body.files.length ? diff(body, comments) : h("p.none", "This attempt changed no file.");
  if (elsewhere) return h("p.none", "The agent runs on another host. Its output appears here when it ends.");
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
