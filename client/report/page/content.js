// What content.cc writes into the page. Every statistic is in it: the scripts only draw.

/**
 * @typedef {{n: number, mean: number | null, low: number | null, high: number | null}} Summary
 *
 * @typedef {[x: number, mean: number, low: number, high: number][]} Band
 * The seeds' mean and range at each step or layer.
 *
 * @typedef {object} Attempt
 * @property {number} attempt
 * @property {string} kind
 * @property {string} hosts
 * @property {string} device
 * @property {string | null} model
 * @property {number} ranks
 * @property {number} threads
 * @property {string | null} kernels
 * @property {string | null} ablate
 * @property {string | null} libtorch
 * @property {string | null} outcome
 * @property {string} started
 *
 * @typedef {object} Run
 * @property {string} id
 * @property {string} seed
 * @property {string} state
 * @property {number} parameters
 * @property {string | null} message
 * @property {Record<string, number>} versions Of each variant's code.
 * @property {Attempt[]} attempts
 *
 * @typedef {object} Setting
 * @property {string} dataset
 * @property {number} numerics_version
 * @property {Record<string, unknown> & {context: number}} model
 * @property {Record<string, unknown>} recipe
 *
 * @typedef {object} Cell
 * @property {string} variant
 * @property {string} placement
 * @property {boolean} isBaseline
 * @property {string} point Its grid point as text; empty without a grid.
 * @property {Record<string, unknown>} axes The same by axis.
 * @property {string} layers "S" for each standard layer, and "." for each other.
 * @property {string} parameterExcess Over the baseline's count, such as "+3.2%". Mostly empty.
 * @property {Setting} setting
 * @property {Band} loss
 * @property {Band[]} divergedLoss
 * @property {Record<string, Band | undefined>} indicators
 * @property {Run[]} runs
 *
 * @typedef {object} Finding
 * @property {number} cell An index of `cells`.
 * @property {string} metric
 * @property {string} evaluation
 * @property {Record<string, number | undefined>} values By seed.
 * @property {number} diverged
 * @property {number} missing
 * @property {Summary} value
 * @property {Summary} diff
 * @property {number | null} p
 * @property {number | null} pAdjusted
 * @property {string} verdict
 * @property {string} reason
 * @property {string} phrase
 * @property {number} decimals
 *
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} meaning
 * @property {number} sign 1 if higher is better, -1 if lower is, and else 0.
 * @property {number} margin
 * @property {string} test Such as "paired t test".
 * @property {string[]} caveats
 * @property {Finding[]} findings
 *
 * @typedef {{text: string, mark: string, metric: string, cell: number}} PaperEntry
 * @typedef {{point: string, block: string, label: string, entries: (PaperEntry | null)[]}} PaperRow
 *
 * @typedef {object} Content
 * @property {string} sweep
 * @property {string} version
 * @property {string} written
 * @property {Cell[]} cells
 * @property {Metric[]} metrics The page opens with the first.
 * @property {{headings: string[], rows: PaperRow[], notes: string[]}} paper
 *
 * @typedef {{metric: Metric, point: string, placement: string, layer: string}} View
 * What the reader has chosen to see.
 */

/** @type {Content} */
export const content = JSON.parse(document.getElementById("content")?.textContent ?? "");

/** @type {<T>(items: T[]) => T[]} */
export const distinct = (items) => [...new Set(items)];

/** @param {string} name */
export const metricNamed = (name) => content.metrics.find((metric) => metric.name === name);

/** @param {Finding} finding */
export const cellOf = (finding) => content.cells[finding.cell];

/** @type {(metric: Metric | undefined, cell: Cell) => Finding | undefined} */
export const findingOf = (metric, cell) => metric?.findings.find((each) => cellOf(each) === cell);

/** @param {string} point */
export const cellsAt = (point) => content.cells.filter((cell) => cell.point === point);

/** Those of the variants; a baseline that is alone has its own. @param {Cell[]} cells */
export function placementsOf(cells) {
  const variants = cells.filter((cell) => !cell.isBaseline);
  return distinct((variants.length > 0 ? variants : cells).map((cell) => cell.placement));
}

/** The cells of a placement, with the baseline. @type {(cells: Cell[], name: string) => Cell[]} */
export const withPlacement = (cells, name) =>
  cells.filter((cell) => cell.isBaseline || cell.placement === name);

/** @param {Cell} cell */
export const nameOf = (cell) =>
  cell.isBaseline ? cell.variant : `${cell.variant} ${cell.placement}`;

/** Such as "1 diverged, 2 missing", or empty. @param {{diverged: number, missing: number}} seeds */
export const lostSeeds = ({ diverged, missing }) =>
  [diverged && `${diverged} diverged`, missing && `${missing} missing`].filter(Boolean).join(", ");

/** Says which cells a figure shows with fewer seeds, or not at all. @param {Finding[]} findings */
export function lostSeedsNote(findings) {
  const lost = findings.filter(lostSeeds);
  const names = distinct(lost.map((each) => `${nameOf(cellOf(each))} (${lostSeeds(each)})`));
  const more = names.length > 6 ? ` and ${names.length - 6} more` : "";
  return names.length > 0 ? ` Seeds left out: ${names.slice(0, 6).join(", ")}${more}.` : "";
}
