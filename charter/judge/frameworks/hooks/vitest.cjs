// Vitest: a reporter that joins when a built-in one starts. The flag --reporter would replace the project's own.
"use strict";
const { existsSync, realpathSync } = require("fs");
const Module = require("module");
const path = require("path");
const { pathToFileURL } = require("url");
const record = require("./record.cjs");

class Reporter {
  constructor(vitest) {
    this.vitest = vitest;
    this.write = record.start("vitest");
    record.enterTests();
  }

  onFinished() {
    this.onTestRunEnd(); // its name before Vitest 3
  }

  onTestRunEnd() {
    if (this.ended) return;
    this.ended = true;
    const files = this.vitest.state.getFiles();
    const { bail } = this.vitest.config;
    this.bailed = Boolean(bail) && files.some((file) => file.result?.state === "fail");
    for (const file of files) {
      const error = file.result?.errors?.[0];
      if (error && !file.tasks.length) this.write("unloaded", { path: file.filepath, message: record.failure(error) });
      else if (!["pass", "fail", "skip"].includes(file.result?.state) && file.mode === "run") this.unfinished = true;
      this.sharing = this.sharingOf(file);
      for (const task of file.tasks) this.task(task, file, [], error);
    }
    if (this.bailed || !this.unfinished) this.write("end", { stopped_early: this.bailed });
  }

  /** Which tests share modules with those of this file, and whether they ran one by one. */
  sharingOf(file) {
    const projects = this.vitest.projects?.filter((each) => (each.config.name || "") === (file.projectName || ""));
    const { isolate, poolOptions, sequence, browser } = (projects?.[0] ?? this.vitest).config;
    const shares = (pool) => pool?.isolate === false || pool?.singleThread || pool?.singleFork;
    if (isolate !== true || browser?.enabled || Object.values(poolOptions ?? {}).some(shares)) return {};
    const inOrder = !sequence?.shuffle && !sequence?.concurrent && record.runsInOrder(file.filepath);
    return { process: file.filepath, in_order: inOrder };
  }

  task(task, file, suites, suiteError) {
    const titles = [...suites, task.name];
    const error = task.result?.errors?.[0] ?? suiteError;
    if (task.tasks) return task.tasks.forEach((each) => this.task(each, file, titles, error));
    const state = task.result?.state;
    let status = "skipped";
    if (state === "pass") status = task.fails ? "xfailed" : "passed";
    else if (error || state === "fail") status = "failed";
    else if (this.bailed) return;
    else if (task.mode === "run" && state !== "skip") return void (this.unfinished = true);
    const project = task.meta?.typecheck ? "types" : file.projectName;
    const message = status === "failed" ? record.failure(error) : "";
    const flaky = task.result?.retryCount > 0;
    const naming = record.naming(titles, project);
    this.write("test", { ...naming, ...this.sharing, status, file: file.filepath, message, flaky });
  }
}

function join(vitest) {
  if (!process.env.CHARTER_TEST_FOLDER || !Array.isArray(vitest?.reporters)) return;
  vitest.reporters.push(new Reporter(vitest));
  const wanted = record.wantedFiles("vitest");
  if (!wanted) return;
  if (vitest.specifications) keepOnly(wanted, vitest, vitest.specifications, "globTestSpecifications");
  else keepOnly(wanted, vitest, vitest, "globTestSpecs"); // Vitest 2.1
}

function keepOnly(files, vitest, finder, method) {
  if (!finder[method]) return;
  const glob = finder[method].bind(finder);
  finder[method] = async (...filters) => (await glob(...filters)).filter((each) => files.has(each.moduleId));
  vitest.config.passWithNoTests = true;
}

async function hookReporters(root) {
  const load = (name) => import(pathToFileURL(path.join(root, "dist", name)));
  let exported = await load("node.js");
  if (!exported.DefaultReporter) exported = await load("reporters.js"); // where older versions have them
  for (const [name, value] of Object.entries(exported)) {
    const prototype = value?.prototype;
    if (!name.endsWith("Reporter") || !prototype?.onInit) continue;
    const { onInit } = prototype;
    prototype.onInit = function (vitest) {
      join(vitest);
      return onInit.apply(this, arguments);
    };
  }
}

exports.install = () => {
  const main = process.argv[1];
  if (!/vitest(\.mjs)?$/.test(main) || !existsSync(main)) return;
  const program = realpathSync(main);
  if (path.basename(program) !== "vitest.mjs" || process.argv[2] === "list") return;
  const { runMain } = Module;
  Module.runMain = (...args) => {
    const proceed = () => runMain(...args);
    hookReporters(path.dirname(program)).then(proceed, proceed);
  };
};
