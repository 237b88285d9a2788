// One read-only query over the history, with the limits that agents have.

import { get, post } from "../api.js";
import { submitOnCtrlEnter } from "../ask.js";
import { toast } from "../dialog.js";
import { h } from "../dom.js";
import { count, plural } from "../format.js";
import { heading, notice, packetLink, panel, problem, table, withCode } from "../parts.js";
import { current, here } from "../route.js";

const EXAMPLES = {
  "Packets by phase": "select phase, count(*) as packets\nfrom packets\ngroup by phase\norder by packets desc",
  "Costliest attempts":
    "select packet, runner, model, cost_usd\nfrom requests\norder by cost_usd desc nulls last\nlimit 20",
  "Checks that fail most":
    "select command, count(*) as failures\nfrom checks\nwhere not passed and not shared\ngroup by command\norder by failures desc",
  "Latest events": "select seq, ts, type, actor, packet\nfrom events\norder by seq desc\nlimit 50",
};
const NUMERIC = /^(U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\))$/;

let schema;
let asked; // the query in the address
let draft = ""; // the editor's text, which only a new query in the address replaces
let isRunning = false; // the rows of the query before are not shown meanwhile, so nobody saves them for this one's

export async function load({ params }) {
  if (params.q !== undefined && params.q !== asked) draft = params.q;
  asked = params.q;
  schema ??= await get("schema");
  isRunning = Boolean(params.q);
  dispatchEvent(new Event("redraw"));
  const answer = await post("sql", { query: params.q ?? "", at: params.at }).catch((error) => ({ error }));
  isRunning = false;
  return answer;
}

export const title = () => "SQL";
export const isStale = () => false; // a query runs when it is asked to
export const isOld = (answer, status) =>
  !isRunning && Boolean(answer.result) && answer.seq < status.seq && !current().params.at;

function run(query) {
  asked = query;
  const address = here({ q: query });
  if (address === here({})) dispatchEvent(new Event("hashchange"));
  else location.hash = address;
}

export function render(answer, { params }, { status }) {
  const { result, error } = isRunning ? {} : answer;
  function onsubmit(event) {
    event.preventDefault();
    run(draft);
  }
  const editor = {
    name: "q",
    rows: 6,
    spellcheck: "false",
    "aria-label": "Query",
    placeholder: "select * from packets limit 10",
    value: draft,
    oninput: ({ target }) => (draft = target.value),
  };
  return [
    heading("SQL", "One DuckDB query over the history. It reads no files, and its rows and time are bounded."),
    h(
      "div.split",
      h(
        "div.stack",
        h(
          "form.editor.panel",
          { onsubmit, onkeydown: submitOnCtrlEnter },
          h("textarea", editor),
          h(
            "div.buttons",
            h("button.button.primary", "Run"),
            h("span.faint", h("kbd", "Ctrl"), " ", h("kbd", "Enter")),
          ),
        ),
        error && problem(error),
        isOld(answer, status) &&
          notice(
            h("span", `These rows are from seq ${count(answer.seq)}, and the ledger has moved on since.`),
            h("button.button", { onclick: () => run(params.q) }, "Run again"),
          ),
        isRunning ? h("p.none", "Running the query…") : result ? rows(result) : examples(),
      ),
      h("aside.stack", panel("Views", schema.map(view))),
    ),
  ];
}

function examples() {
  const links = Object.entries(EXAMPLES).map(([name, q]) => h("a.button", { href: here({ q }) }, name));
  return panel("Examples", h("div.buttons", links));
}

function rows({ columns, rows, truncated, csv }) {
  return h(
    "section.result.panel",
    h(
      "div.buttons",
      h(
        "p.none",
        plural(rows.length, "row"),
        truncated && ", and more are left out. ",
        truncated && [h("code", "charter sql"), " has no limit."],
      ),
      h("button.button", { onclick: () => copy(csv) }, "Copy as CSV"),
      h("button.button", { onclick: () => download(csv) }, "Download CSV"),
    ),
    table(
      columns.map(({ name }) => name),
      rows.map((row) => row.map(cell)),
      columns.map(({ type }) => NUMERIC.test(type)),
    ),
  );
}

function copy(csv) {
  navigator.clipboard.writeText(csv).then(
    () => toast("Copied"),
    () => toast("The browser did not allow the copy."),
  );
}

// The mark at the start tells Excel that the file is UTF-8.
function download(csv) {
  const href = URL.createObjectURL(new Blob(["\ufeff", csv], { type: "text/csv" }));
  h("a", { href, download: "charter.csv" }).click();
  URL.revokeObjectURL(href);
}

function cell(text) {
  if (text === null) return h("span.faint", "null");
  return /^(wp|rq)-[0-9a-f]{8}$/.test(text) ? h("a", { href: packetLink(text) }, text) : text;
}

function view({ name, summary, columns }) {
  return h(
    "details.view",
    h("summary", h("code", name), h("span.faint", plural(Object.keys(columns).length, "column"))),
    h("p.none", withCode(summary)),
    h(
      "dl",
      Object.entries(columns).map(([column, note]) => [h("dt", h("code", column)), h("dd.faint", withCode(note))]),
    ),
  );
}
