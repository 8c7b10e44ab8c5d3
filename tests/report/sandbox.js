// Runs the built programs in a temporary folder, which has copies of the real recordings.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { inflateSync } from "node:zlib";

const source = fileURLToPath(new URL("../..", import.meta.url));
const prefix = process.env.KERNELIGHT_PREFIX ?? join(source, "build");

export const folder = mkdtempSync(join(tmpdir(), "kernelight-report-"));
process.on("exit", () => rmSync(folder, { recursive: true }));
cpSync(join(source, "tests/recordings"), folder, { recursive: true });

/**
 * @param {string} command For bash, where "$1" and so on are `words`.
 * @param {...string} words
 */
export function run(command, ...words) {
  const PATH = `${prefix}/bin:${prefix}/libexec:${process.env.PATH ?? ""}`;
  const options = { cwd: folder, env: { ...process.env, PATH }, maxBuffer: 1 << 28 };
  return spawnSync("bash", ["-c", command, "bash", ...words], { ...options, encoding: "utf8" });
}

/**
 * The same for a command that must succeed.
 * @param {string} command
 * @param {...string} words
 */
export function output(command, ...words) {
  const { status, stdout, stderr } = run(command, ...words);
  assert.equal(status, 0, stderr);
  return stdout;
}

/**
 * The rows that a command gives as JSON under this name.
 * @param {string} command
 * @param {string} table
 */
export function rowsOf(command, table) {
  /** @type {unknown} */
  const tables = JSON.parse(output(`kernelight ${command} --format json`));
  const rows = /** @type {Record<string, Record<string, string | number | null>[]>} */ (tables)[
    table
  ];
  assert.ok(rows, `${command} has no ${table}`);
  return rows;
}

let reports = 0;

/** @param {string} options The result is the path of the report. */
export function writeReport(options) {
  const path = join(folder, `${++reports}.html`);
  output(`kernelight report ${options} -o "$1"`, path);
  return path;
}

/**
 * Every part of a report, unpacked, by name.
 * @param {string} path
 */
export function partsOf(path) {
  const found = readFileSync(path, "utf8").matchAll(/id="part-([^"]+)">([^<]*)</g);
  return new Map(
    [...found].map(([, name = "", text = ""]) => [name, inflateSync(Buffer.from(text, "base64"))]),
  );
}

/**
 * @param {string} path
 * @param {string} name
 */
export function partOf(path, name) {
  /** @type {unknown} */
  const data = JSON.parse(String(partsOf(path).get(name)));
  return data;
}

/**
 * Writes a synthetic trace, by importing it from PyTorch's format.
 * @param {string} name
 * @param {{traceEvents: object[]} & Record<string, unknown>} json
 */
export function writeSynthetic(name, json) {
  writeFileSync(join(folder, "synthetic.json"), JSON.stringify(json));
  output('kernelight import synthetic.json -o "$1"', name);
}

/**
 * A call, and the kernel that it launches on stream 7, as PyTorch writes them.
 * @param {string} name
 * @param {number} correlation
 * @param {number} ts When the kernel starts, in microseconds.
 * @param {number} dur
 */
export function launchEvents(name, correlation, ts, dur) {
  const args = {
    correlation,
    device: 0,
    context: 1,
    stream: 7,
    grid: [4, 1, 1],
    block: [32, 1, 1],
  };
  return [
    {
      ph: "X",
      cat: "cuda_runtime",
      name: "cudaLaunchKernel",
      pid: 5,
      tid: 5,
      ts: ts - 3,
      dur: 1,
      args: { correlation },
    },
    { ph: "X", cat: "kernel", name, pid: 0, tid: 7, ts, dur, args },
  ];
}
