// Which processes of a job the timeline shows. Only their events are unpacked.
import { parseSpan } from "../format.js";
import { partBytes } from "../parts.js";
import { numberValue, value } from "../state.js";
import { readGroups } from "./rows.js";

const MOST_SHOWN_UNASKED = 8;
const FEW = 4;

/** @type {Map<number, Promise<import("./rows.js").RowGroup[]>>} */
const unpacked = new Map();

/**
 * @param {TimelineData} data
 * @param {number[]} processes
 */
export async function groupsOf(data, processes) {
  const unpack = (/** @type {number} */ process) => {
    const groups =
      unpacked.get(process) ??
      partBytes(`events-${process}`).then((bytes) => readGroups(data, process, bytes));
    unpacked.set(process, groups);
    return groups;
  };
  return (await Promise.all(processes.map(unpack))).flat().sort((a, b) => a.id - b.id);
}

/** @param {TimelineData} data Those with GPUs come first. */
export function allProcesses({ groups }) {
  return [...new Set(groups.map(({ process }) => process))];
}

/**
 * @param {string} text "0-3,13" or "all".
 * @param {number[]} all
 */
export function namedProcesses(text, all) {
  const spans = text.split(",").map((piece) => /^\s*(\d+)(?:-(\d+))?\s*$/.exec(piece) ?? []);
  return all.filter(
    (number) =>
      text === "all" ||
      spans.some(([, from, to = from]) => Number(from) <= number && number <= Number(to)),
  );
}

/**
 * Those that the address names, or else those that its place is on.
 * @param {ReportData} report
 * @param {TimelineData} data
 */
export async function wantedProcesses({ kernels, steps, diagnosis }, data) {
  const all = allProcesses(data);
  const named = namedProcesses(value("ranks") ?? "", all);
  if (named.length > 0) return named;
  const own = numberValue("on") ?? kernels.list[numberValue("kernel") ?? -1]?.process ?? NaN;
  const [start, end] = parseSpan(value("mark")) ?? [];
  if (all.includes(own) && all.length > 2) {
    const arrivals = (await groupsOf(data, [own])).flatMap((group) => group.arrivals);
    const arrival = arrivals.find((each) => each.start === start && each.end === end);
    if (arrival) return all.filter((number) => [own, arrival.last, arrival.first].includes(number));
  }
  if (all.length <= MOST_SHOWN_UNASKED) return all;
  if (all.includes(own)) return [own];
  const notable = [
    steps?.process,
    ...diagnosis.findings.map(({ moment }) => moment?.process),
    ...all,
  ];
  const few = [...new Set(notable.filter((number) => number !== undefined))].slice(0, FEW);
  return all.filter((number) => few.includes(number));
}
