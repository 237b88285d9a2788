// Jest: a reporter, added to the project's own as Jest reads its settings.
"use strict";
const Module = require("module");
const record = require("./record.cjs");

const STATUSES = { passed: "passed", failed: "failed" };

module.exports = class Reporter {
  constructor(config) {
    this.bail = config.bail;
    this.randomize = config.randomize;
    this.files = 0;
    this.write = record.start("jest");
    record.enterTests();
  }

  onTestResult({ path: file, context }, { testResults, testExecError }) {
    this.files += 1;
    if (testExecError) this.write("unloaded", { path: file, message: record.failure(testExecError) });
    const hasRetries = testResults.some((test) => test.invocations > 1); // they may come after later tests
    const inOrder = !this.randomize && !hasRetries && record.runsInOrder(file);
    for (const test of testResults) {
      const titles = [...test.ancestorTitles, test.title];
      this.write("test", {
        ...record.naming(titles, context.config.displayName?.name),
        status: test.failing && test.status === "passed" ? "xfailed" : STATUSES[test.status] || "skipped",
        file,
        message: record.failure(test.failureMessages?.[0]),
        flaky: test.invocations > 1,
        process: file,
        in_order: inOrder,
      });
    }
  }

  onRunComplete(_, { numTotalTestSuites, numFailedTests }) {
    if (this.files >= numTotalTestSuites) this.write("end");
    else if (this.bail && numFailedTests >= this.bail) this.write("end", { stopped_early: true });
  }
};

function withReporter(jestConfig) {
  async function readConfigs(argv, ...rest) {
    if (!process.env.CHARTER_TEST_FOLDER) return jestConfig.readConfigs(argv, ...rest);
    const wanted = record.wantedFiles("jest");
    if (wanted) argv = { ...argv, _: [...wanted], runTestsByPath: true, passWithNoTests: true };
    const configs = await jestConfig.readConfigs(argv, ...rest);
    const reporters = [...(configs.globalConfig.reporters || [["default", {}]]), [__filename, {}]];
    return { ...configs, globalConfig: Object.freeze({ ...configs.globalConfig, reporters }) };
  }
  return Object.create(jestConfig, { readConfigs: { value: readConfigs, enumerable: true } });
}

module.exports.install = () => {
  const load = Module._load;
  Module._load = function (request, parent) {
    const loaded = load.apply(this, arguments);
    return request === "jest-config" && parent?.filename?.includes("/@jest/core/") ? withReporter(loaded) : loaded;
  };
};
