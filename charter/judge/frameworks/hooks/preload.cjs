// Every Node process of a check loads this first, through NODE_OPTIONS. Its own syntax suits any Node.
"use strict";
var folder = process.env.CHARTER_TEST_FOLDER;
var isCurrentCopy = __dirname === folder + "/python/charter_hooks"; // one check may run inside another

if (isCurrentCopy && parseInt(process.versions.node, 10) >= 16 && require("worker_threads").isMainThread) {
  // A package script may set NODE_OPTIONS anew, so the wrapper that left PATH goes back on it.
  var wrappers = folder + "/bin/node";
  if (process.env.PATH && !process.env.PATH.split(":").includes(wrappers)) {
    process.env.PATH = wrappers + ":" + process.env.PATH;
  }
  require("./node.cjs").install();
  require("./jest.cjs").install();
  require("./mocha.cjs").install();
  require("./vitest.cjs").install();
}
