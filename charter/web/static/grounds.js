// Why a packet stands where it does: what a person reads before deciding on it.

import { h } from "./dom.js";
import { commandList, nameList, terminal } from "./parts.js";

export function grounds({ question, reason, held_commands: commands, held_tests: tests, failure, signing_command }) {
  return [
    (question || reason) && h("p.reason", question || reason),
    commands.length > 0 && commandList(commands),
    tests.length > 0 && nameList("Tests concerned", tests),
    failure?.with_originals && h("p.reason", "With the original protected files, this check fails:"),
    failure && terminal(`$ ${failure.command}\n${failure.output}`),
    signing_command && [h("p.none", "The board cannot sign. To approve it:"), commandList([signing_command])],
  ].filter(Boolean);
}
