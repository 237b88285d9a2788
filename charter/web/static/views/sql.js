// One read-only query over the history, with the limits that agents have.

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { heading, packetLink, panel, problem, table, withCode } from "../parts.js";
import { here } from "../route.js";

const EXAMPLES = {
  "Packets by phase": "select phase, count(*) as packets\nfrom packets\ngroup by phase\norder by packets desc",
  "Costliest attempts":
    "select packet, runner, model, cost_usd\nfrom requests\norder by cost_usd desc nulls last\nlimit 20",
  "Checks that fail most":
    "select command, count(*) as failures\nfrom checks\nwhere not passed\ngroup by command\norder by failures desc",
  "Latest events": "select seq, ts, type, actor, packet\nfrom events\norder by seq desc\nlimit 50",
};
const NUMERIC = /^(U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\))$/;

let schema;

export async function load({ params }) {
  schema ??= await get("schema");
  return post("sql", { query: params.q ?? "", at: params.at }).catch((error) => ({ error }));
}

export const title = () => "SQL";
export const isStale = () => false; // a query runs when it is asked to

export function render({ result, error }, { params }) {
  function onsubmit(event) {
    event.preventDefault();
    const address = here({ q: new FormData(event.target).get("q") });
    if (address === here({})) dispatchEvent(new Event("hashchange"));
    else location.hash = address;
  }
  const onkeydown = (event) =>
    event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.form.requestSubmit();
  const editor = {
    name: "q",
    rows: 6,
    spellcheck: "false",
    "aria-label": "Query",
    placeholder: "select * from packets limit 10",
    onkeydown,
  };
  return [
    heading("SQL", "One DuckDB query over the history. It reads no files, and its rows and time are bounded."),
    h(
      "div.split",
      h(
        "div.stack",
        h(
          "form.editor.panel",
          { onsubmit },
          h("textarea", { ...editor, "data-value": params.q ?? "" }, params.q),
          h(
            "div.buttons",
            h("button.button.primary", "Run"),
            h("span.faint", h("kbd", "Ctrl"), " ", h("kbd", "Enter")),
          ),
        ),
        error && problem(error),
        result
          ? rows(result)
          : panel(
              "Examples",
              h(
                "div.buttons",
                Object.entries(EXAMPLES).map(([name, q]) => h("a.button", { href: here({ q }) }, name)),
              ),
            ),
      ),
      h("aside.stack", panel("Views", schema.map(view))),
    ),
  ];
}

function rows({ columns, rows, truncated }) {
  return h(
    "section.result.panel",
    table(
      columns.map(({ name }) => name),
      rows.map((row) => row.map(cell)),
      columns.map(({ type }) => NUMERIC.test(type)),
    ),
    h(
      "p.none",
      plural(rows.length, "row"),
      truncated && ", and more are left out. ",
      truncated && [h("code", "charter sql"), " has no limit."],
    ),
  );
}

function cell(value) {
  if (value === null) return h("span.faint", "null");
  const text = typeof value === "object" ? JSON.stringify(value) : String(value);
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
