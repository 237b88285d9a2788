// A git diff, by file, with line numbers and colours.

import { h } from "../dom.js";

const OPEN_LINES = 600; // a longer file starts folded

export function diff(text) {
  return text
    .replace(/\n$/, "")
    .split(/\n(?=diff --git )/)
    .map((part) => file(part.split("\n")));
}

function file(lines) {
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const head = lines[0].startsWith("diff --git ") ? lines.splice(0, firstHunk < 0 ? lines.length : firstHunk) : [];
  const named = (start) =>
    head.find((line) => line.startsWith(start) && !line.endsWith("/dev/null"))?.slice(start.length);
  const name =
    (named("+++ ") ?? named("--- "))?.replace(/^("?)[ab]\//, "$1") ??
    named("rename to ") ??
    named("diff --git ") ??
    "Changes";
  const notes = head.filter((line) =>
    /^(new file|deleted file|rename from|old mode|new mode|Binary files|GIT binary)/.test(line),
  );
  const total = (sign) => lines.filter((line) => line.startsWith(sign)).length;
  return h(
    "details.file",
    { open: lines.length <= OPEN_LINES },
    h(
      "summary",
      h("code", name),
      h("span.faint", notes.join(" · ").replace("file mode 100644", "file")),
      h("span.done", `+${total("+")}`),
      h("span.failed", `−${total("-")}`),
    ),
    h("div.lines", { tabindex: 0 }, numbered(lines)),
  );
}

function numbered(lines) {
  let [before, after] = [0, 0];
  return lines.map((line) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    const kind = { "+": "added", "-": "removed", " ": "same" }[line[0]] ?? "note";
    const number = (counts, next) => h("span", { "data-number": counts && next() });
    return h(
      "div",
      { class: kind },
      number(kind === "removed" || kind === "same", () => before++),
      number(kind === "added" || kind === "same", () => after++),
      h("code", line.replace(/\r$/, "␍")),
    );
  });
}
