// `kernelight report` and the data that it writes, without a browser.
import assert from "node:assert/strict";
import { test } from "node:test";
import { EventRow, readGroups } from "../../viewer_cli/report/page/timeline/rows.js";
import { launchEvents, output, partOf, partsOf, reportOf, rowsOf, run } from "./sandbox.js";
import { writeReport, writeSynthetic } from "./sandbox.js";

/** @param {string} path The events are read by the page's own code. */
function timelineOf(path) {
  const data = /** @type {TimelineData} */ (partOf(path, "timeline"));
  const rows = [...new Set(data.groups.map(({ process }) => process))]
    .flatMap((process) =>
      readGroups(data, process, new Uint8Array(partsOf(path).get(`events-${process}`) ?? [])),
    )
    .flatMap((group) => group.rows);
  const events = rows
    .filter((row) => row instanceof EventRow)
    .flatMap((row) =>
      Array.from(row.looks, (look, i) => ({
        ...data.looks[look],
        row,
        start: row.start(i),
        end: row.end(i),
        ns: row.sum(i, i + 1),
        link: row.links[i],
        count: Math.max(1, row.merged?.[i] ?? 0),
      })),
    );
  return { data, rows, events };
}

/** @param {string} path */
function launchesOf(path) {
  const parts = /** @type {ReportData} */ (partOf(path, "report")).kernels.list.flatMap(
    (kernel) => kernel.launches,
  );
  return parts.map(({ part }) => /** @type {LaunchData} */ (partOf(path, part)));
}

const sum = (/** @type {number[]} */ values) => values.reduce((a, b) => a + b, 0);

test("wrong usage names the cause and the fix, and writes nothing", () => {
  /** @type {[string, number, string][]} */
  const refusals = [
    ["matmul.klt", 2, "report FILE -o OUTPUT.html"],
    ["matmul.klt -f -o matmul.klt", 2, "both read and written"],
    ["matmul.klt --baseline vector_add.klt -f -o vector_add.klt", 2, "both read and written"],
    ["matmul.klt --match a=b -o x.html", 2, "--baseline OTHER"],
    ["matmul.klt --max-events 0 -o x.html", 2, "not a number above 0"],
    ["matmul.klt --time 5 -o x.html", 2, "FROM:TO"],
    ["none.klt -o x.html", 1, "none.klt"],
    ["matmul.klt --baseline none.klt -o x.html", 1, "--baseline: "],
    ["matmul.klt -k matmul_nave -o x.html", 1, "matmul_naive"],
    ["matmul.klt -o none/x.html", 1, "none/x.html"],
    ["matmul.klt -f -o stalls", 1, "not a regular file"],
  ];
  for (const [options, status, words] of refusals) {
    const outcome = run(`kernelight report ${options}`);
    assert.equal(outcome.status, status, options);
    assert.match(outcome.stderr, /^kernelight: [^\n]*\n$/, options);
    assert.ok(outcome.stderr.includes(words), outcome.stderr);
  }
  assert.equal(output("find . -name 'x.html*'"), "");
});

test("a good file is replaced only with -f, and only by a whole one", () => {
  output("echo good > kept.html");
  assert.match(run("kernelight report matmul.klt -o kept.html").stderr, /exists\. Add -f/);
  const full = run("trap '' XFSZ; ulimit -f 8; kernelight report matmul.klt -f -o kept.html");
  assert.equal(full.status, 1);
  assert.match(full.stderr, /cannot write kept\.html: File too large/);
  assert.equal(output("cat kept.html*"), "good\n");
  output("kernelight report matmul.klt -f -o kept.html");
  assert.match(output("cat kept.html*"), /^<!doctype html>.*<\/html>\n$/s);
});

test("findings and the breakdown are those of diagnose, also under filters", () => {
  for (const options of [
    "stalls/launch_bound.klt",
    "stalls/straggler_rank.klt",
    "matmul_full.klt -k matmul_tiled",
    "matmul_full.klt",
    "mistakes/train_llama.klt",
  ]) {
    const { findings, breakdown } = reportOf(options).diagnosis;
    assert.deepEqual(
      findings.map(({ rule, evidence, advice }) => [rule, evidence, advice]),
      rowsOf(`diagnose ${options}`, "findings").map(({ rule, evidence, advice }) => [
        rule,
        evidence,
        advice,
      ]),
    );
    const times = new Map(
      rowsOf(`diagnose ${options}`, "breakdown").map((row) => [row.part, row.time_ns]),
    );
    assert.ok(breakdown?.parts.length);
    for (const { key, ns } of breakdown.parts) assert.equal(ns, times.get(key), key);
  }
});

test("every figure of details is there, with its value", () => {
  const shown = launchesOf(writeReport("matmul_full.klt")).flatMap((launch) =>
    launch.sections.flatMap((section) => section.groups.flatMap((group) => group.figures)),
  );
  const expected = rowsOf("details matmul_full.klt", "metrics").filter(
    (row) => row.status !== "not_collected",
  );
  assert.ok(expected.length > 400);
  assert.deepEqual(
    shown.map(({ label, metric, value }) => [label, metric, value]),
    expected.map(({ label, metric, value }) => [label, metric, value]),
  );
});

test("lines have the counts that source gives them", () => {
  const listing = launchesOf(writeReport("matmul_full.klt -k matmul_naive"))[0]?.source;
  const lines = rowsOf("source matmul_full.klt -k matmul_naive", "lines");
  assert.ok(listing && lines.length > 3);
  const shown = listing.files.flatMap((file) =>
    file.lines.flatMap(({ number, cost }) =>
      cost ? [[file.path, number, ...cost.tallies.slice(0, 2)].join()] : [],
    ),
  );
  assert.deepEqual(
    shown.sort(),
    lines
      .map(({ file, line, samples, instructions }) => [file, line, samples, instructions].join())
      .sort(),
  );
});

test("--no-source leaves no code in the file", () => {
  const code = String(rowsOf("source matmul_full.klt -k matmul_naive", "lines")[0]?.source).trim();
  const holdsCode = (/** @type {string} */ options) =>
    [...partsOf(writeReport(`matmul_full.klt ${options}`)).values()].some((part) =>
      part.includes(code),
    );
  assert.ok(holdsCode(""));
  assert.ok(!holdsCode("--no-source"));
  assert.ok(!holdsCode("--no-source --baseline matmul_full.klt"));
});

test("--no-source leaves Python's lines out too", () => {
  const path = writeReport("mistakes/train_llama.klt");
  const { files } = /** @type {CodeData} */ (partOf(path, "code"));
  const lines = files.flatMap((file) =>
    file.lines.map(({ text }) => JSON.stringify(text.trim()).slice(1, -1)),
  );
  const telling = lines.filter((line) => line.length > 24);
  assert.ok(telling.length > 20);
  const held = (/** @type {string} */ options) => {
    const parts = [...partsOf(writeReport(`mistakes/train_llama.klt ${options}`)).values()];
    return telling.filter((line) => parts.some((part) => part.includes(line)));
  };
  assert.deepEqual(held(""), telling);
  assert.deepEqual(held("--no-source --baseline mistakes/train_llama.klt"), []);
});

test("the flame graph has the times of python_tree, and all of the GPU's gaps", () => {
  const options = "mistakes/train_llama.klt";
  const { python } = /** @type {CodeData} */ (partOf(writeReport(options), "code"));
  const busy = python?.nodes.slice(1).filter(({ costs }) => costs.launches > 0) ?? [];
  assert.deepEqual(
    busy.map(({ costs: { times, launches } }) => [times[0], times[1], launches].join()).sort(),
    rowsOf(`stats ${options} -r python_tree --all`, "python_tree")
      .map((row) => [row.forward_ns, row.backward_ns, row.operations].join())
      .sort(),
  );
  let [idle, until] = [0, NaN];
  for (const row of rowsOf(`stats ${options} -r cuda_gpu_trace`, "cuda_gpu_trace")) {
    const [start, end] = [Number(row.start_ns), Number(row.start_ns) + Number(row.duration_ns)];
    if (start > until) idle += start - until;
    if (!(end < until)) until = end;
  }
  assert.equal(python?.nodes[0]?.costs.times[2], idle);
});

test("the timeline has every launch at its time, linked to its call", () => {
  const { events } = timelineOf(writeReport("stalls/no_overlap_fixed.klt"));
  const work = events.filter(({ kind }) => kind === "kernel" || kind === "transfer");
  const expected = rowsOf("stats stalls/no_overlap_fixed.klt -r cuda_gpu_trace", "cuda_gpu_trace");
  assert.ok(expected.length > 10);
  assert.deepEqual(
    work.map(({ start, ns }) => `${start} ${ns}`).sort(),
    expected.map((row) => `${row.start_ns ?? ""} ${row.duration_ns ?? ""}`).sort(),
  );
  for (const { kind, link, start } of work) {
    const [call, ...others] = events.filter((each) => each.kind === "call" && each.link === link);
    assert.ok(call && call.start <= start && others.length === 0);
    assert.match(call.name ?? "", kind === "kernel" ? /Launch/ : /Mem(cpy|set)/);
  }
});

test("kernels that overlap on a stream get rows of their own, days into a run too", () => {
  const late = 5 * 86_400e6;
  const traceEvents = [
    [10, 50],
    [20, 10],
    [25, 10],
    [late, 7],
  ].flatMap(([ts = 0, dur = 0], i) => launchEvents("k", i + 1, ts, dur));
  writeSynthetic("overlap.klt", { traceEvents });
  const { rows, events } = timelineOf(writeReport("overlap.klt"));
  const kernels = events.filter(({ kind }) => kind === "kernel");
  const origin = (kernels[0]?.start ?? 0) - 10_000;
  assert.deepEqual(
    kernels.map(({ row, start, ns }) => [rows.indexOf(row), start - origin, ns]),
    [
      [0, 10_000, 50_000],
      [0, late * 1000, 7000],
      [1, 20_000, 10_000],
      [2, 25_000, 10_000],
    ],
  );
});

test("a summarised timeline keeps every event's count and time", () => {
  output("synthetic 5000 many.klt");
  const whole = timelineOf(writeReport("many.klt"));
  const { stderr } = run("kernelight report many.klt --max-events 1000 -o few.html");
  const few = timelineOf(writeReport("many.klt --max-events 1000"));
  assert.equal(whole.data.summarised, "");
  assert.match(stderr, /summarised: it has 10,\d\d\d events.*--time FROM:TO/);
  assert.ok(few.events.every(({ kind, count }) => kind !== "transfer" || count < 100));
  assert.ok(few.events.length <= 1000 && few.events.length > 200);
  assert.equal(sum(few.events.map(({ count }) => count)), whole.events.length);
  assert.equal(sum(few.events.map(({ ns }) => ns)), sum(whole.events.map(({ ns }) => ns)));
});

test("only the costliest shapes have pages of sampled counters", () => {
  output("synthetic 20000 shapes.klt sampled shapes=1500");
  const { kernels, omissions } = reportOf("shapes.klt");
  const shapes = kernels.list.filter((kernel) => !kernel.isGroup);
  assert.equal(
    shapes.findIndex((kernel) => kernel.launches.length === 0),
    1000,
  );
  assert.equal(shapes.filter((kernel) => kernel.adviceIfLeftOut).length, 1000);
  assert.match(omissions.join(), /of 1,000 launch shapes .* sampled/);

  const last = shapes.at(-1);
  const command = last?.adviceIfLeftOut?.[0]?.[1] ?? "";
  const details = command.replace("kernelight ", "").replace("TRACE", "shapes.klt");
  const [row, ...others] = rowsOf(details, "launches").filter(({ grid }) => grid !== "");
  assert.deepEqual(others, []);
  assert.ok(kernels.names[last?.name ?? -1]?.full.includes(`${row?.kernel}(`));
  assert.ok(command.includes(`@${row?.grid}/${row?.block}'`));
});

test("a shape has its baseline's counters, however little time it took there", () => {
  output("synthetic 20000 shapes.klt sampled shapes=1500");
  output("synthetic 6000 fewer.klt sampled shapes=1500");
  const launches = launchesOf(writeReport("shapes.klt --baseline fewer.klt"));
  assert.ok(launches.filter((launch) => launch.before !== null).length >= 1000);
});

test("a baseline may lack the kernel that -k names", () => {
  const { comparison, kernels } = reportOf("matmul.klt -k matmul_tiled --baseline vector_add.klt");
  assert.match(comparison?.headline ?? "", /1 new/);
  assert.deepEqual(
    kernels.list.map((kernel) => kernel.timeChange),
    [null],
  );
});
