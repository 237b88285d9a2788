// node --test: listens to the stream of events that reporters read. A reporter of our own would clash with the
// project's. Each test file's process is one run, so one that exits half way is noticed, though Node passes it.
"use strict";
const path = require("path");
const { Readable, Stream } = require("stream");
const record = require("./record.cjs");

const canSkipByName = parseInt(process.versions.node, 10) >= 22;

function status(passed, { skip, todo }) {
  if (skip !== undefined && skip !== false) return "skipped";
  if (todo !== undefined && todo !== false) return "xfailed";
  return passed ? "passed" : "failed";
}

class Run {
  constructor(file) {
    this.file = file;
    this.write = record.start("node");
    this.titles = [];
    const flags = [...process.execArgv, process.env.NODE_OPTIONS].join(" ");
    this.inOrder = record.runsInOrder(file) && !flags.includes("--test-random");
    process.on("uncaughtExceptionMonitor", (error) => (this.uncaught = this.uncaught || { error }));
    process.on("beforeExit", () => (this.drained = true));
    process.on("exit", (code) => this.exit(code));
  }

  take(type, data) {
    if (!this.began) {
      this.began = true;
      this.startsFiles = path.resolve(String(data.name)) === data.file; // each of them records its own tests
      if (!this.startsFiles) record.enterTests();
    }
    if (type === "test:plan" && data.nesting === 0) this.end();
    if (this.startsFiles) return;
    if (type === "test:start") this.titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:pass" || type === "test:fail") this.result(type === "test:pass", data);
  }

  result(passed, data) {
    const error = data.details?.error;
    if (data.details?.type === "suite" && (passed || error?.failureType === "subtestsFailed")) return;
    const titles = [...this.titles.slice(0, data.nesting), data.name];
    this.hasFailure ||= status(passed, data) === "failed";
    this.write("test", {
      ...record.naming(titles),
      selector: canSkipByName ? titles.join(" ") : "",
      status: status(passed, data),
      file: this.file || data.file || process.argv[1],
      message: record.failure(error?.cause ?? error),
      in_order: this.inOrder,
    });
  }

  end() {
    this.write("end");
  }

  exit(code) {
    if (this.uncaught && !this.hasFailure && code !== 0) {
      this.write("unloaded", { path: this.file || process.cwd(), message: record.failure(this.uncaught.error) });
      this.end();
    } else if (this.drained && !this.began) {
      this.end(); // a file with no tests
    }
  }
}

exports.install = () => {
  let run;
  if (process.env.NODE_TEST_CONTEXT && process.argv[1]) {
    const file = path.resolve(process.argv[1]);
    if (record.wantedFiles("node")?.has(file) === false) process.exit(0);
    run = new Run(file);
    record.enterTests();
  } else if (process.execArgv.includes("--test")) {
    run = new Run();
  }

  let stream; // only the first, as a test may start a runner of its own
  function emit(type, data) {
    if (typeof type === "string" && type.startsWith("test:") && this.constructor.name === "TestsStream") {
      stream = stream || this;
      run = run || (process.env.CHARTER_TEST_FOLDER && new Run());
      if (run && stream === this) run.take(type, data);
    }
    return Stream.prototype.emit.apply(this, arguments);
  }
  Object.defineProperty(Readable.prototype, "emit", { value: emit, writable: true, configurable: true });
};
