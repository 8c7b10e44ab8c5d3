// The events of ../../timeline_events.cc, in typed arrays. Nothing in a row overlaps, so both its
// starts and its ends are sorted.

class EventBytes {
  #place = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.view = new DataView(bytes.buffer);
  }

  // Times have more bits than JavaScript's shifts.
  whole() {
    let value = 0;
    for (let weight = 1; ; weight *= 128) {
      const byte = this.view.getUint8(this.#place++);
      value += (byte & 127) * weight;
      if (byte < 128) return value;
    }
  }

  float() {
    this.#place += 4;
    return this.view.getFloat32(this.#place - 4, true);
  }
}

/** @param {number} zigzag */
function signed(zigzag) {
  return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
}

/**
 * The first place from `low` on whose value is at least `value`.
 * @param {Float64Array | Uint32Array} sorted
 * @param {number} value
 */
export function firstAtLeast(sorted, value, low = 0, high = sorted.length) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] ?? 0) < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Row {
  top = 0; // In pixels.
  height = 0; // 0 while its group is closed.

  /**
   * @param {string} label
   * @param {number} count
   */
  constructor(label, count) {
    this.label = label;
    this.count = count;
    this.starts = new Float64Array(count);
    this.ends = new Float64Array(count);
    // Of all before each item: for events their time, for samples value by time.
    this.sums = new Float64Array(count + 1);
  }

  /**
   * @param {EventBytes} bytes
   * @param {number} i
   */
  readTime(bytes, i) {
    const start = (i > 0 ? this.end(i - 1) : 0) + signed(bytes.whole());
    const duration = bytes.whole();
    this.starts[i] = start;
    this.ends[i] = start + duration;
    return duration;
  }

  /** @param {number} i */
  start(i) {
    return this.starts[i] ?? Infinity;
  }

  /** @param {number} i */
  end(i) {
    return this.ends[i] ?? Infinity;
  }

  /**
   * @param {number} first
   * @param {number} end
   */
  sum(first, end) {
    return (this.sums[end] ?? 0) - (this.sums[first] ?? 0);
  }

  /** @param {number} time The result is -1 in an empty row. */
  nearest(time) {
    const next = Math.min(firstAtLeast(this.ends, time), this.count - 1);
    return next > 0 && time - this.end(next - 1) < this.start(next) - time ? next - 1 : next;
  }
}

export class EventRow extends Row {
  /** @type {Uint32Array | null} How many events before each the search has found. */
  found = null;
  /** @type {Uint32Array | null} In a summarised row, how many events each stands for, or 0. */
  merged = null;
  /** @type {Map<number, number[]>} Some of the other looks in those. */
  others = new Map();
  /** @type {Uint32Array | null} */
  stacks = null;

  /**
   * @param {LaneGroupData["rows"][number]} data
   * @param {EventBytes} bytes
   */
  constructor({ label, role, count }, bytes) {
    super(label, count);
    this.role = role;
    this.looks = new Uint32Array(count);
    this.links = new Uint32Array(count);
    for (let i = 0, link = 0, sum = 0; i < count; i++) {
      const duration = this.readTime(bytes, i);
      const look = bytes.whole();
      const next = bytes.whole();
      this.looks[i] = look >>> 1;
      this.sums[i + 1] = sum += look & 1 ? bytes.whole() : duration;
      if (look & 1) {
        (this.merged ??= new Uint32Array(count))[i] = next;
        const others = [];
        for (let other = bytes.whole(); other > 0; other = bytes.whole()) others.push(other - 1);
        if (others.length > 0) this.others.set(i, others);
        continue;
      }
      if (next > 0) this.links[i] = link += signed(next - 1);
      const stack = bytes.whole();
      if (stack > 0) (this.stacks ??= new Uint32Array(count))[i] = stack;
    }
  }

  /** @param {number} time How long the row was busy before it. */
  busyBefore(time) {
    const i = firstAtLeast(this.ends, time);
    const inside =
      time > this.start(i) ? (time - this.start(i)) / (this.end(i) - this.start(i)) : 0;
    return this.sum(0, i) + (inside > 0 ? inside * this.sum(i, i + 1) : 0);
  }

  /** @param {boolean[] | null} isFound By look. */
  search(isFound) {
    this.found = null;
    if (!isFound) return 0;
    const found = (this.found = new Uint32Array(this.count + 1));
    let total = 0;
    const holds = (/** @type {number} */ i) =>
      this.others.get(i)?.some((look) => isFound[look]) ?? false;
    this.looks.forEach((look, i) => {
      found[i + 1] = total += isFound[look] || (this.merged?.[i] && holds(i)) ? 1 : 0;
    });
    return total;
  }

  /**
   * Whether a search is on, and found nothing among these.
   * @param {number} first
   * @param {number} end
   */
  isDimmed(first, end) {
    return this.found !== null && this.found[first] === this.found[end];
  }
}

export class CounterRow extends Row {
  /**
   * @param {CounterLaneData} data
   * @param {EventBytes} bytes
   */
  constructor(data, bytes) {
    super(data.label, data.count);
    this.data = data;
    this.values = new Float32Array(data.count);
    this.known = new Float64Array(data.count + 1); // As sums, of the time that has a value.
    this.full = data.unit === "%" ? 100 : 0;
    for (let i = 0, sum = 0, known = 0; i < data.count; i++) {
      const duration = this.readTime(bytes, i);
      const value = (this.values[i] = bytes.float());
      const isKnown = Number.isFinite(value);
      this.sums[i + 1] = sum += isKnown ? value * duration : 0;
      this.known[i + 1] = known += isKnown ? duration : 0;
      if (value > this.full) this.full = value;
    }
  }

  /**
   * Of the samples that touch this time; NaN if none does.
   * @param {number} from
   * @param {number} to
   */
  mean(from, to) {
    const first = firstAtLeast(this.ends, from);
    const end = firstAtLeast(this.starts, to, first);
    return this.sum(first, end) / ((this.known[end] ?? 0) - (this.known[first] ?? 0));
  }
}

/**
 * A GPU's part in a collective.
 * @typedef {object} Arrival
 * @property {number} start
 * @property {number} end
 * @property {number} collective The same on all its ranks.
 * @property {number | null} wait
 * @property {number} ranks
 * @property {number} last The process that came last,
 * @property {number} first and the one that waited longest.
 */

/**
 * @param {number} count
 * @param {EventBytes} bytes
 * @returns {Arrival[]}
 */
function readArrivals(count, bytes) {
  let end = 0;
  return Array.from({ length: count }, () => {
    const start = end + signed(bytes.whole());
    end = start + bytes.whole();
    const [collective, wait] = [bytes.whole(), bytes.whole()];
    const [ranks, last, first] = [bytes.whole(), bytes.whole(), bytes.whole()];
    return { start, end, collective, wait: wait > 0 ? wait - 1 : null, ranks, last, first };
  });
}

/**
 * @typedef {object} RowGroup
 * @property {number} id Its place among all groups of the timeline.
 * @property {LaneGroupData} data
 * @property {(EventRow | CounterRow)[]} rows
 * @property {Arrival[]} arrivals
 * @property {boolean} isOpen
 * @property {number} top
 * @property {number} height
 */

/**
 * @param {TimelineData} timeline
 * @param {number} process
 * @param {Uint8Array} events Its part.
 * @returns {RowGroup[]}
 */
export function readGroups(timeline, process, events) {
  const bytes = new EventBytes(events);
  return timeline.groups.flatMap((data, id) => {
    if (data.process !== process) return [];
    const rows = [
      ...data.rows.map((row) => new EventRow(row, bytes)),
      ...data.counters.map((lane) => new CounterRow(lane, bytes)),
    ];
    return [
      {
        id,
        data,
        rows,
        arrivals: readArrivals(data.arrivals, bytes),
        isOpen: true,
        top: 0,
        height: 0,
      },
    ];
  });
}
