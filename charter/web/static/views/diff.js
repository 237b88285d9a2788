// A git diff, by file, with line numbers and colours. The server has put the files in the order to read them.

import { blobUrl } from "../api.js";
import { h } from "../dom.js";
import { count, plural } from "../format.js";
import { pill } from "../parts.js";
import { current, here } from "../route.js";

const OPEN_LINES = 600; // a longer file starts folded, unless it is one to read first
const ATTENTION = { held: ["held", "Held"], protected: ["queued", "Protected"] };
const NOTE = /^(new file|deleted file|old mode|new mode|Binary files|GIT binary)/;

// With `comments`, from `commenting`, each line can take one.
export function diff({ text, files, unlisted, cut, blob }, comments) {
  const lines = text.split("\n");
  const all = h("a", { href: blobUrl(blob), download: true }, "Download the whole diff");
  return [
    h(
      "div.stack",
      { "data-steps": "ArrowUp ArrowDown" },
      files.map((each) => file(each, lines.splice(0, each.lines), comments)),
    ),
    cut && h("p.none", unlisted > 0 && `${plural(unlisted, "more file")} changed. `, all),
  ];
}

function file({ path, renamed_from, attention, added, removed, cut }, lines, comments) {
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const head = lines.splice(0, firstHunk < 0 ? lines.length : firstHunk);
  const notes = [renamed_from && `renamed from ${renamed_from}`, ...head.filter((line) => NOTE.test(line))];
  const isChosen = current().params.file === path;
  const more = isChosen ? "The download has it." : h("a", { href: here({ file: path }) }, "Show more of it");
  return h(
    "details.file",
    { open: Boolean(attention) || isChosen || lines.length <= OPEN_LINES, "data-key": path },
    h(
      "summary",
      h("code", path),
      attention && pill(...ATTENTION[attention]),
      h("span.faint", notes.filter(Boolean).join(" · ").replace("file mode 100644", "file")),
      h("span.done", `+${count(added)}`),
      h("span.failed", `−${count(removed)}`),
    ),
    h(
      "div.lines",
      { class: comments && "takes-comments", tabindex: 0 },
      numbered(lines).map((line) => row(path, line, comments)),
    ),
    cut && h("p.none", "The rest of this file is left out. ", more),
  );
}

// Each line with its number before and after the change, where it has one.
function numbered(lines) {
  let [before, after, isHeader] = [0, 0, false];
  return lines.map((text) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    isHeader = !hunk && (isHeader || text.startsWith("diff --git ")); // a file that became a link has two
    const kind = (!isHeader && { "+": "added", "-": "removed", " ": "same" }[text[0]]) || "note";
    return {
      text,
      kind,
      before: ["removed", "same"].includes(kind) && before++,
      after: ["added", "same"].includes(kind) && after++,
    };
  });
}

function row(file, { text, kind, before, after }, comments) {
  const cells = [
    h("span", { "data-number": before }),
    h("span", { "data-number": after }),
    h("code", text.replace(/\r$/, "␍")),
  ];
  if (kind === "note") return h("div.note", cells);
  const attributes = { class: kind, tabindex: -1, "data-step": true };
  if (!comments) return h("div", attributes, cells);
  const place = { file, line: after || before, removed: !after };
  function onclick({ target, currentTarget }) {
    if (target.matches("span")) comments.start(place, currentTarget); // a click on the code is to select it
  }
  function onkeydown(event) {
    if (event.key !== "Enter") return;
    event.preventDefault();
    comments.start(place, event.currentTarget);
  }
  return [h("div", { ...attributes, onclick, onkeydown }, cells), comments.below(place)];
}
