// The merge trains that are running: what is being checked, what waits, and for whom.

import { h } from "../dom.js";
import { packetLink, table } from "../parts.js";

export function trains(status) {
  return (status.trains ?? []).map((train) =>
    h(
      "section.train",
      { "aria-label": "Merge train" },
      table(
        [`Merge train to ${train.target}`, "Now"],
        train.line.map(({ packet, doing }) => [h("a", { href: packetLink(packet) }, packet), doing]),
      ),
    ),
  );
}
