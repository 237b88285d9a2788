// Writing one run's records, a line of JSON each. charter/judge/frameworks/records.py defines them.
"use strict";
const { openSync, readFileSync, writeSync } = require("fs");
const path = require("path");
const { inspect } = require("util");

const folder = process.env.CHARTER_TEST_FOLDER;
const { stringify } = JSON;
const wellFormed = (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value);

/** The files to run, or null for all of them. */
exports.wantedFiles = (framework) => {
  try {
    const files = JSON.parse(readFileSync(path.join(folder, "only.json"), "utf8"))[framework].map((test) => test.file);
    return files.includes("") ? null : new Set(files);
  } catch {
    return null;
  }
};

/** Whether all of a file is new. */
exports.isNewFile = (file) => {
  try {
    const [, tests] = JSON.parse(readFileSync(path.join(folder, "new.json"), "utf8"));
    return tests.some(([each, title]) => each === file && title === null);
  } catch {
    return true;
  }
};

/** Whether a file's tests are sure to run one by one. Not every framework's results tell, so its text must. */
exports.runsInOrder = (file) => {
  try {
    return !/concurren|shuffle/.test(readFileSync(file, "utf8"));
  } catch {
    return false;
  }
};

/** From here on, a run that this process starts belongs to a test, and records nothing. */
exports.enterTests = () => delete process.env.CHARTER_TEST_FOLDER;

/** Begin a run, and return the function that writes its records. That never throws. */
exports.start = (framework) => {
  let file;
  const write = (type, fields) => {
    try {
      file = file || openSync(path.join(folder, "runs", `${process.pid}-${process.hrtime.bigint()}.jsonl`), "a");
      writeSync(file, stringify({ type, ...fields }, wellFormed) + "\n");
    } catch {}
  };
  write("start", { framework });
  return write;
};

/** The fields that name a test. Parameters are part of a title, so a bare title ends with its plain words. */
exports.naming = (titles, project) => {
  const name = titles.join(" > ");
  const bare = titles.map((title) => title.replace(/[^\p{L}\s_.#-].*/su, "…"));
  return { name, key: project ? `${name} [${project}]` : name, bare_name: bare.join(" > "), selector: name };
};

/** An error's text, without its stack. Chai and Vitest cut large values short in it, so those are added. */
exports.failure = (error) => {
  try {
    let text = String(error?.message ?? error ?? "").replace(/\n\s+at .*/g, "");
    if (error?.message && error.name && !text.startsWith(error.name)) text = `${error.name}: ${text}`;
    if (error?.showDiff && error.expected !== undefined) {
      const show = (value) => (typeof value === "string" ? value : inspect(value, { depth: 5 })).slice(0, 400);
      text += `\nExpected: ${show(error.expected)}\nReceived: ${show(error.actual)}`;
    }
    return text.slice(0, 2000);
  } catch {
    return "";
  }
};
