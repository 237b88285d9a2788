// Writing one run's records, a line of JSON each. charter/judge/frameworks/results.py defines them.
"use strict";
const { openSync, readFileSync, writeSync } = require("fs");
const path = require("path");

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

/** An error's text, without its stack. */
exports.failure = (error) => {
  try {
    return String(error?.message ?? error ?? "").replace(/\n\s+at .*/g, "").slice(0, 2000);
  } catch {
    return "";
  }
};
