// Runs the built programs in a temporary folder, which has copies of the real recordings.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readdirSync } from "node:fs";
import { readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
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

/** @type {Map<string, string>} */
const reports = new Map();

/** @param {string} options The result is the path of the report, which is written only once. */
export function writeReport(options) {
  const path = reports.get(options) ?? join(folder, `${reports.size}.html`);
  if (!reports.has(options)) output(`kernelight report ${options} -o "$1"`, path);
  reports.set(options, path);
  return path;
}

/** @param {string} options */
export function reportOf(options) {
  return /** @type {ReportData} */ (partOf(writeReport(options), "report"));
}

/** Every real recording, as the words that name it to `report`. The ranks of a job are one. */
export function recordings() {
  const paths = readdirSync(join(source, "tests/recordings"), {
    recursive: true,
    encoding: "utf8",
  });
  const traces = paths.filter((path) => path.endsWith(".klt"));
  return [...new Set(traces.map((path) => path.replace(/rank\d+\.klt$/, "rank?.klt")))].sort();
}

// Public traces are no part of the project, and the tests that read them skip without them.
const publicData = join(source, "../shared/data");
export const needsPublicData = { skip: !existsSync(publicData) && "../shared/data is absent" };

/**
 * @param {string} name Of the trace to make.
 * @param {string[]} files
 */
export function importPublic(name, ...files) {
  const paths = files.map((file) => join(publicData, file));
  if (!existsSync(join(folder, name))) output(`kernelight import "$@" -o ${name}`, ...paths);
  return name;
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

/**
 * Writes a synthetic script, and a trace in which each of its lines launches one kernel.
 * @param {string} name Of the trace.
 * @param {string} script Its path, in a folder that exists.
 * @param {{line: string, kernel: string, us: number}[]} steps
 * @param {string} module The name of the one around them.
 */
export function writeScript(name, script, steps, module = "Net") {
  const path = join(folder, script);
  writeFileSync(path, ["def run():", ...steps.map(({ line }) => `    ${line}`), ""].join("\n"));
  utimesSync(path, 0, 0);
  const frame = (
    /** @type {string} */ text,
    /** @type {number} */ id,
    /** @type {number} */ ts,
    dur = 8,
  ) => {
    const args = { "Python id": id, "Python parent id": id > 1 ? 1 : null };
    return { ph: "X", cat: "python_function", name: text, pid: 5, tid: 5, ts, dur, args };
  };
  const traceEvents = [
    frame(`nn.Module: ${module}_0`, 1, 0, 1000 * (steps.length + 1)),
    ...steps.flatMap(({ kernel, us }, i) => [
      frame(`${path}(${i + 2}): run`, i + 2, 1000 * (i + 1) - 6),
      ...launchEvents(kernel, i + 1, 1000 * (i + 1), us),
    ]),
  ];
  writeSynthetic(name, { traceEvents, baseTimeNanoseconds: 1e18 });
  return name;
}
