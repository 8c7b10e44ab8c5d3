// The parts that ../*_data.cc write. Texts are final; numbers are for sorting and for geometry.

// The part "report".
interface ReportData {
  name: string;
  producer: string;
  filterFlags: string;
  heading: { commandLine: string; facts: string[] };
  warnings: string[];
  omissions: string[];
  comments: CommentData[];
  diagnosis: DiagnosisData;
  comparison: ComparisonData | null;
  statistics: TableData[];
  kernels: { names: KernelNameData[]; list: KernelData[] };
  steps: StepsData | null;
  limits: LimitsData | null;
  codeLines: { file: string; lines: number[] }[]; // Those of the part "code" that a link may name.
  hasRanks: boolean;
}

// A process is known by its rank, or else its PID. Times are nanoseconds.
interface MomentData {
  process: number;
  start: number;
  end: number;
}

interface StepsData {
  loop: string;
  process: number;
  owner: string;
  count: number;
  steady: number;
  medianNs: number;
  median: string;
  typical: number;
  list: StepData[]; // Of a long run, only some.
}

interface StepData {
  number: number;
  start: number;
  end: number;
  ns: number;
  busyNs: number;
  kind: "steady" | "outlier" | "warm-up" | "cut";
}

interface LimitsData {
  time: string;
  caption: string;
  sentence: string;
  tables: TableData[];
}

// The part "session" is a list of these.
interface TableData {
  name: string;
  title: string;
  columns: { title: string; role: "kernel" | "name" | "text" | "code" | "number" | "percent" }[];
  rows: TableRowData[];
  notes: string[];
  isRecords: boolean;
}

interface TableRowData {
  texts: (string | null)[];
  values: (number | null)[];
  depth: number; // A tree's rows come depth first.
  kernel: number | null;
  place: PlaceData | null;
  event: string | null; // What the timeline calls it.
  // These are only in the tables that the page puts together.
  href?: string;
  keeps?: string;
  isCurrent?: boolean;
}

interface CommentData {
  lines: string[];
  author: string;
  date: string;
}

interface DiagnosisData {
  breakdown: BreakdownData | null;
  baseline: BreakdownData | null;
  gpus: BreakdownData[];
  findings: FindingData[];
  soundKernels: { kernel: number | null; text: string }[];
  wallNote: string;
  noFindings: string;
  notes: string[];
}

interface BreakdownData {
  name: string;
  wall: string;
  working: string;
  step: string | null;
  busy: string | null;
  parts: TimePartData[];
}

interface TimePartData {
  key: string;
  label: string;
  group: string;
  ns: number;
  time: string;
  ofWall: string;
  ofWorking: string | null;
  inStep: string | null;
}

interface FindingData {
  rule: string;
  title: string;
  kernel: number | null;
  kernelName: string;
  model: string;
  saved: string;
  isHidden: boolean;
  saving: string;
  evidence: string;
  advice: string;
  source: PlaceData | null;
  related: PlaceData[];
  instruction: number | null; // If the source is the kernel's own: the offset most at fault.
  moment: MomentData | null;
}

interface PlaceData {
  file: string;
  line: number;
  text?: string;
}

interface ComparisonData {
  name: string;
  headline: string;
  warnings: string[];
  tables: TableData[];
}

// A kernel in all its shapes, which are places in the list of KernelData.
interface KernelNameData {
  brief: string;
  full: string;
  aliases: string[];
  shapes: number[];
  launches: number;
  totalNs: number;
  lines: (PlaceData & { launches: number; ns: number })[]; // That launch it.
  advice: [string, string][]; // Sentences, each with a command that records its counters.
  comments: CommentData[];
}

interface KernelData {
  name: number;
  isGroup: boolean;
  totalNs: number | null;
  process: number | null; // One that launched it.
  moment: MomentData | null; // If it has no bar of its own on the timeline.
  facts: [string, string][];
  launches: { part: string; label: string }[];
  overview: {
    verdict: string | null;
    summary: string;
    roofline: RooflineData | null;
    hottestLine: PlaceData | null;
  } | null;
  adviceIfLeftOut: [string, string][] | null; // It has counters, but no page for them.
  occupancy: string | null;
  whyNoOccupancy: string;
  timeChange: TableData | null;
}

// The parts that KernelData.launches name.
interface LaunchData {
  summary: string;
  cache: string;
  context: [string, string][];
  ranges: string[];
  callers: string[];
  before: { kernel: string; launch: number; summary: string } | null;
  sections: SectionData[];
  source: ListingData | null;
  raw: RawData[];
}

interface SectionData {
  title: string;
  groups: GroupData[];
  roofline: RooflineData | null;
  rooflineBefore: RooflineData | null;
  memory: MemoryLevelData[];
  curves: CurveData[];
  samples: SamplesData | null;
  tables: TableData[];
  comments: CommentData[];
  notes: string[];
  absence: string;
}

// Values are the means over equal stretches of the time.
interface SamplesData {
  ns: number;
  lanes: { label: string; unit: string; full: number; values: (number | null)[] }[];
}

interface GroupData {
  title: string;
  meaning: string;
  isRanked: boolean;
  figures: FigureData[];
}

interface BeforeData {
  text: string;
  value: number | null;
  change: string | null;
}

interface FigureData {
  label: string;
  metric: string;
  meaning: string;
  text: string;
  value: number | null;
  isPercent: boolean;
  caveat: string;
  before: BeforeData | null;
}

interface RawData {
  metric: string;
  unit: string;
  value: number | null;
  before: number | null;
  change: string | null;
  changeSize: number | null; // In percent, or in points.
}

interface RooflineData {
  operation: string;
  achieved: number;
  achievedText: string;
  peak: number;
  peakText: string;
  levels: RooflineLevelData[];
}

interface RooflineLevelData {
  name: string;
  bandwidth: number;
  bandwidthText: string;
  intensity: number | null;
  intensityText: string | null;
}

// A level's traffic is with its neighbour on the kernel's side: what is read, then what is written.
interface MemoryLevelData {
  name: string;
  isKernel: boolean;
  traffic: FigureData[];
  state: FigureData[];
}

// Points are a value and a percentage, which holds from the corner before.
interface CurveData {
  title: string;
  axis: string;
  corners: [number, number][];
  current: [number, number];
  advice: string;
}

// The part that KernelData.occupancy names.
interface OccupancyData {
  headline: string;
  limits: TableData;
  curves: CurveData[];
}

interface ListingData {
  columns: { title: string; meaning: string }[];
  stallReasons: string[];
  functions: string[];
  total: CostData;
  files: SourceFileData[];
  instructions: InstructionData[];
  hottestLines: [number, number][]; // File and line.
  warnings: string[];
  notes: string[];
}

interface CostData {
  tallies: number[]; // One for each column.
  stalls: number[]; // One for each reason.
}

interface SourceFileData {
  path: string;
  isLibrary: boolean;
  warning: string;
  lines: { number: number; text: string; cost: CostData | null }[];
}

interface InstructionData {
  function: number;
  offset: number;
  text: string;
  lines: [number, number][]; // File and line: its own, then those that it was inlined at.
  cost: CostData;
}

// The part "code".
interface CodeData {
  python: FlameData | null;
  native: FlameData | null;
  modules: FlameData | null;
  files: { path: string; warning: string; lines: { number: number; text: string }[] }[];
}

interface FlameData {
  nodes: FrameData[]; // A parent before its children, and the root first.
  lines: { place: PlaceData; costs: CodeCostsData }[];
  notes: string[];
}

// Nanoseconds forward, backward and idle: first of the whole trace, and then of an average step.
type TimesData = number[];

interface FrameData {
  parent: number;
  label: string;
  place: PlaceData | null;
  isState: boolean; // No frame, but what the CPU did in its parent while the GPU was idle.
  costs: CodeCostsData;
  self: TimesData;
  before: TimesData | null;
  selfBefore: TimesData | null;
}

interface CodeCostsData {
  times: TimesData;
  launches: number;
  kinds: number; // Of which `work` has the costliest.
  work: { what: number | string; launches: number; times: TimesData }[]; // A kernel, or a copy's name.
}

// The part "ranks".
interface RanksData {
  hasSteps: boolean;
  hasWaits: boolean;
  columns: { label: string; title: string; start: number; end: number; isSteady: boolean }[];
  rows: RankRowData[];
  tables: TableData[];
  notes: string[];
}

// A cell has the wait that the rank caused, its own wait and its computing time. The start and end
// of its worst collective follow, if it has any.
interface RankRowData {
  name: string;
  process: number;
  total: number[];
  cells: number[][];
}

// The part "timeline". The part "events-PROCESS" holds the rows, the counters and the arrivals of
// each of that process's groups, in this order.
interface TimelineData {
  start: number;
  end: number;
  events: number;
  busiest: [number, number];
  folds: [number, number][];
  folded: string;
  groups: LaneGroupData[];
  looks: LookData[];
  // For each frame, its caller and its place. Frames are counted from 1.
  stacks: { frames: number[]; places: (PlaceData & { label: string; isOwn: boolean })[] };
  processWord: string;
  summarised: string;
  command: string;
  notes: string[];
}

interface LaneGroupData {
  heading: string;
  process: number;
  isGpu: boolean;
  unrecorded: [number, number][];
  rows: { label: string; role: "events" | "ranges" | "modules" | "idle"; count: number }[];
  counters: CounterLaneData[];
  arrivals: number;
}

interface CounterLaneData {
  label: string;
  metric: string;
  unit: string;
  meaning: string;
  count: number;
}

type EventKind =
  | "kernel"
  | "replayed"
  | "communication"
  | "graph"
  | "transfer"
  | "slice"
  | "call"
  | "running"
  | "blocked"
  | "held"
  | "range"
  | "module"
  | "mark"
  | "profiler";

// What many events have in common.
interface LookData {
  name: string;
  alias: string;
  kind: EventKind;
  kernel: number | null;
  profilerTime: string;
  remark: string;
  // A slice's kind, such as "migration".
  title: string;
  // The program's own choice, as "#76b900", or empty.
  colour: string;
  facts: [string, string][];
}
