// Which of a frame's times the Code page shows.
import { choices } from "../widgets.js";

/** @typedef {"gpu" | "forward" | "backward" | "idle" | "both"} Shown */

/** @type {Record<Shown, number[]>} Forward, backward and idle. */
const WEIGHTS = {
  gpu: [1, 1, 0],
  forward: [1, 0, 0],
  backward: [0, 1, 0],
  idle: [0, 0, 1],
  both: [1, 1, 1],
};

export class Measure {
  /**
   * @param {FrameData} root
   * @param {boolean} hasSteps
   * @param {TimesData} subject The idle time is shown unasked if it is most of this.
   */
  constructor(root, hasSteps, subject) {
    const { times } = root.costs;
    const inStep = (/** @type {TimesData} */ some) => some.slice(3).some(Boolean);
    /** @type {["step" | "run", string][]} */
    const spans = [
      ["step", "A step"],
      ["run", "Whole run"],
    ];
    const canStep = hasSteps && inStep(times) && (!root.before || inStep(root.before));
    const per = choices(
      "per",
      spans.slice(canStep ? 0 : 1),
      canStep && (inStep(subject) || !subject.some(Boolean)) ? "step" : "run",
    );
    this.per = per.chosen;
    const hasBackward = this.all(times)[1] > 0;
    /** @type {[Shown, string][]} */
    const kinds = [
      ["gpu", "GPU time"],
      ["forward", "Forward"],
      ["backward", "Backward"],
      ["idle", "Idle time"],
      ["both", "GPU and idle"],
    ];
    const [forward, backward, idle] = this.all(subject);
    const show = choices(
      "show",
      kinds.filter(([name]) => hasBackward || (name !== "forward" && name !== "backward")),
      idle > forward + backward ? "both" : "gpu",
    );
    this.shown = show.chosen;
    this.hasBackward = hasBackward;
    this.controls = [show.node, per.node];
  }

  get unit() {
    return this.per === "step" ? "a step" : "in all";
  }

  /**
   * @param {TimesData} times
   * @returns {[number, number, number]} Forward, backward and idle, whichever are shown.
   */
  all(times) {
    const [forward = 0, backward = 0, idle = 0] = times.slice(this.per === "step" ? 3 : 0);
    return [forward, backward, idle];
  }

  /** @param {TimesData} times */
  gpu(times) {
    const [forward, backward] = this.all(times);
    return forward + backward;
  }

  /** @param {TimesData} times The same three, with 0 for those that are not shown. */
  parts(times) {
    return this.all(times).map((ns, i) => ns * (WEIGHTS[this.shown][i] ?? 0));
  }

  /** @param {TimesData} times */
  of(times) {
    return this.parts(times).reduce((sum, ns) => sum + ns);
  }
}

/**
 * The children of each frame, the largest first.
 * @param {FlameData} flame
 * @param {Measure} measure
 */
export function childrenOf({ nodes }, measure) {
  const children = nodes.map(() => /** @type {number[]} */ ([]));
  const sizes = nodes.map(({ costs }) => measure.of(costs.times));
  nodes.forEach(({ parent }, id) => id > 0 && children[parent]?.push(id));
  return children.map((ids) => ids.sort((a, b) => (sizes[b] ?? 0) - (sizes[a] ?? 0)));
}
