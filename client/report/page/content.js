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
 * @property {string} tuned Its value of the tuned key, if there is one.
 * @property {string} placement Its layer map, if it is a search's trial.
 * @property {number} parameters
 * @property {string | null} message
 * @property {Record<string, number>} versions Of each variant's code.
 * @property {Attempt[]} attempts
 *
 * @typedef {object} Setting
 * @property {string} dataset
 * @property {Record<string, unknown>} [probe]
 * @property {number} numerics_version
 * @property {Record<string, unknown> & {context: number}} model
 * @property {Record<string, unknown>} recipe
 *
 * @typedef {object} Tried An arm's trials at one value of the tuned key.
 * @property {number} value
 * @property {number | null} mean Null unless every trial has its loss.
 * @property {number[]} losses
 * @property {number} diverged
 *
 * @typedef {object} Searched What a search has tried for a cell. A placement says of each layer
 * whether it is standard.
 * @property {{standard: boolean[], difference: number | null, diverged: boolean}[]} tried
 * @property {boolean[] | null} found
 * @property {(number | null)[]} contributions For each layer, once a placement is found.
 *
 * @typedef {object} Cell
 * @property {string} name Such as "mlp even", or its name under `arms`.
 * @property {string} arm The same at every value of its options.
 * @property {string} variant What its colour stands for: its variant, or its name under `arms`.
 * @property {string} placement Empty for a named arm.
 * @property {boolean} isBaseline
 * @property {boolean} isReference
 * @property {number | null} reference The index of the cell that it is judged against.
 * @property {string} unit Losses compare only where this is the same.
 * @property {string} tuned Its chosen value of the tuned key, or empty.
 * @property {{tried: Tried[], chosen: number | null, atEdge: boolean} | null} choice
 * @property {Searched | null} searched
 * @property {string} point Its grid point as text; empty without a grid.
 * @property {Record<string, unknown>} axes The same by axis.
 * @property {string[]} layers Each layer's variant.
 * @property {string} parameterExcess Over the baseline's count, such as "+3.2%". Mostly empty.
 * @property {Setting | null} setting Null while it is searching.
 * @property {Band} loss
 * @property {Band[]} divergedLoss
 * @property {Band} validation
 * @property {Record<string, Band | undefined>} indicators
 * @property {Run[]} runs
 * @property {Run[]} trials The runs that chose its tuned value or its placement.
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
 * @typedef {object} Sheet A table as the terminal prints it.
 * @property {{heading: string, isNumber: boolean}[]} columns
 * @property {{heading: string, rows: string[][]}[]} sections
 * @property {string[]} notes
 *
 * @typedef {{point: string, rungs: {finding: number, flops: number}[]}} LadderLine
 * An arm at one point of the other axes. A rung has an index of `findings`, and its reference's FLOPs.
 *
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} meaning
 * @property {number} sign 1 if higher is better, -1 if lower is, and else 0.
 * @property {number} margin
 * @property {string} test Such as "paired t test".
 * @property {string[]} caveats
 * @property {string} allVerdicts Such as "3 better, 9 worse", with the cells that are left out.
 * @property {{lines: LadderLine[], table: Sheet} | null} ladder
 * @property {Finding[]} findings
 *
 * @typedef {{text: string, mark: string, metric: string, cell: number}} PaperEntry
 * @typedef {{point: string, block: string, label: string, entries: (PaperEntry | null)[]}} PaperRow
 *
 * @typedef {object} Content
 * @property {string} sweep
 * @property {string} version
 * @property {string} written
 * @property {string} leftOut Empty unless the sweep has more cells than these.
 * @property {string} probe What the sweep trains on, if that is not text.
 * @property {boolean} hasLadder
 * @property {{files: {name: string, text: string}[], notes: string[]} | null} sources
 * @property {{name: string, byAxis: boolean}} against The name is such as "the baseline". By an
 * axis, every arm is its own reference, at another grid point.
 * @property {{key: string, metric: string} | null} tuning
 * @property {{metric: string, margin: number, sign: number} | null} search
 * @property {Cell[]} cells
 * @property {Metric[]} metrics The page opens with the first.
 * @property {{headings: string[], rows: PaperRow[], notes: string[]}} paper
 *
 * @typedef {{metric: Metric, point: string, placement: string, layer: string, skip: string}} View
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

/** @param {Cell} cell */
export const referenceOf = (cell) =>
  cell.reference === null ? undefined : content.cells[cell.reference];

/** The cells of a grid point, and those of their references that can share an axis with them. @param {string} point */
export const shownAt = (point) =>
  distinct(
    cellsAt(point).flatMap((cell) => {
      const reference = referenceOf(cell);
      return reference?.unit === cell.unit ? [reference, cell] : [cell];
    }),
  );

/** The heading of a column of names. */
export const NAME_HEADING = content.cells.every((cell) => cell.placement) ? "variant" : "arm";

/** Whether it is the one arm that the others are judged against. @param {Cell} cell */
export const isReferenceArm = (cell) => cell.isReference && !content.against.byAxis;

/** Such a cell is in the panel of every placement. @param {Cell} cell */
export const isEverywhere = (cell) => cell.isBaseline || isReferenceArm(cell);

/** @param {Cell} cell */
export const placementOf = (cell) => cell.placement || "named arms";

/** One for each panel. Cells that are in every panel get one only if alone. @param {Cell[]} cells */
export function placementsOf(cells) {
  const others = cells.filter((cell) => !isEverywhere(cell));
  return distinct((others.length > 0 ? others : cells.slice(0, 1)).map(placementOf));
}

/** The cells of a placement's panel. @type {(cells: Cell[], name: string) => Cell[]} */
export const withPlacement = (cells, name) =>
  cells.filter((cell) => isEverywhere(cell) || placementOf(cell) === name);

/** The baseline needs no remark while it is the reference arm. @type {(cell: Cell, text: string) => string} */
const remarked = (cell, text) =>
  cell.isReference && !(cell.isBaseline && isReferenceArm(cell)) ? `${text} (reference)` : text;

/** @param {Cell} cell */
export const nameOf = (cell) => remarked(cell, cell.name);

/** What a legend calls its style. @param {Cell} cell */
export const keyOf = (cell) => remarked(cell, isReferenceArm(cell) ? cell.name : cell.variant);

/** For a caption, unless the reference is the baseline. */
export const referenceNote = () =>
  content.cells.some((cell) => nameOf(cell) !== cell.name)
    ? ` The reference is ${content.against.name}.`
    : "";

/** Such as "1 diverged, 2 missing", or empty. @param {{diverged: number, missing: number}} seeds */
export const lostSeeds = ({ diverged, missing }) =>
  [diverged && `${diverged} diverged`, missing && `${missing} missing`].filter(Boolean).join(", ");

/** A sentence with the first few names, or nothing. @type {(lead: string, names: string[]) => string} */
export const listNote = (lead, names) => {
  const more = names.length > 6 ? ` and ${names.length - 6} more` : "";
  return names.length > 0 ? ` ${lead}: ${names.slice(0, 6).join(", ")}${more}.` : "";
};

/** Says which cells a figure shows with fewer seeds, or not at all. @param {Finding[]} findings */
export function lostSeedsNote(findings) {
  const lost = findings.filter(lostSeeds);
  const names = distinct(lost.map((each) => `${nameOf(cellOf(each))} (${lostSeeds(each)})`));
  return listNote("Seeds left out", names);
}
