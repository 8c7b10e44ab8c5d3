// The tests of the page. They run in one process, so that they share a browser and their reports.
import "./page/addresses.js";
import "./page/code.js";
import "./page/figures.js";
import "./page/kernels.js";
import "./page/ranks.js";
import "./page/safety.js";
import "./page/summary.js";
import "./page/timeline.js";
