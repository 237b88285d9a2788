// Mocha: listens to its runner. It takes only one reporter, which stays the project's.
"use strict";
const Module = require("module");
const record = require("./record.cjs");

class Run {
  constructor() {
    this.write = record.start("mocha");
    record.enterTests();
    this.reported = new Set();
  }

  /** Mocha gives up at the first file that does not load. This goes on with the others, and fails in the end. */
  async load(mocha, loadFiles) {
    const { files, suite } = mocha;
    const rootHooks = () => suite._beforeAll.length + suite._beforeEach.length + suite._afterEach.length;
    this.inOrder = true;
    try {
      for (const file of files) {
        const [suites, tests, hooks] = [suite.suites.length, suite.tests.length, rootHooks()];
        mocha.files = [file];
        await loadFiles().catch((error) => {
          this.write("unloaded", { path: file, message: record.failure(error) });
          if (suite.suites.length > suites) {
            // It may have left a `describe` open, which would swallow the next file's tests.
            this.write("end", { stopped_early: true });
            throw error;
          }
          suite.tests.length = tests;
          this.hasUnloaded = true;
          console.error(`\n Exception while loading ${file}:`, error);
        });
        // A hook outside any `describe` runs for the tests of every file.
        if (rootHooks() > hooks && record.isNewFile(file)) this.inOrder = false;
      }
    } finally {
      mocha.files = files;
    }
  }

  keepOnly(files, suite) {
    suite.tests = suite.tests.filter((test) => files.has(test.file));
    for (const each of suite.suites) this.keepOnly(files, each);
  }

  listen(mocha, runner) {
    const { suite, options } = mocha;
    runner.on("pass", (test) => this.result(test, "passed"));
    runner.on("pending", (test) => this.result(test, "skipped"));
    runner.on("fail", (test, error) => {
      const blocked = test.type === "hook" ? this.waitingIn(test.parent, runner) : [];
      for (const each of blocked.length ? blocked : [test]) this.result(each, "failed", error);
    });
    runner.once("end", () => {
      const leftSome = options.parallel ? options.bail : this.waitingIn(suite, runner).length > 0;
      if (leftSome && runner.failures) this.write("end", { stopped_early: true });
      else if (options.parallel || !leftSome) this.write("end");
    });
  }

  /** The tests of a suite that are to run and have no result yet. In parallel mode, a suite has none. */
  waitingIn(suite, runner) {
    const waiting = [];
    const isChosen = (test) => (test.fullTitle().search(runner._grep) >= 0) !== Boolean(runner._invert);
    suite?.eachTest?.((test) => waiting.push(test));
    return waiting.filter((test) => isChosen(test) && !this.reported.has(test.retriedTest?.() || test));
  }

  result(test, status, error) {
    this.reported.add(test.retriedTest?.() || test);
    const titles = test.titlePath();
    this.write("test", {
      ...record.naming(titles),
      selector: titles.join(" "),
      status,
      file: test.file,
      message: record.failure(error),
      flaky: test.currentRetry?.() > 0,
      in_order: this.inOrder,
    });
  }
}

function hook({ prototype }) {
  const { loadFilesAsync, run } = prototype;
  const runs = new WeakMap();
  const runOf = (mocha) => {
    if (process.env.CHARTER_TEST_FOLDER) runs.set(mocha, new Run());
    return runs.get(mocha);
  };

  prototype.loadFilesAsync = function (...args) {
    const loadFiles = () => loadFilesAsync.apply(this, args);
    return this.files.length && runOf(this) ? runOf(this).load(this, loadFiles) : loadFiles();
  };

  prototype.run = function (done) {
    const own = runOf(this);
    if (!own) return run.call(this, done);
    runs.delete(this);
    const wanted = record.wantedFiles("mocha");
    if (wanted) own.keepOnly(wanted, this.suite);
    const runner = run.call(this, (failures) => {
      done?.(failures);
      if (own.hasUnloaded) process.on("exit", () => (process.exitCode = 1));
    });
    own.listen(this, runner); // no test starts before the next turn of the event loop
    return runner;
  };
}

exports.install = () => {
  const load = Module._load;
  const hooked = new WeakSet();
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    const isMocha = typeof loaded === "function" && /mocha/.test(request) && loaded.prototype?.loadFilesAsync;
    if (isMocha && loaded.prototype.run && !hooked.has(loaded)) {
      hooked.add(loaded);
      hook(loaded);
    }
    return loaded;
  };
};
