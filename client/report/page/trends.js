// Means with their intervals, joined by lines along some quantity.

/** @import {Drawing, Panel, Plane} from "./chart.js" */
/** @import {Cell, Finding, Summary} from "./content.js" */
/** @import {Style} from "./marks.js" */
/** @import {Scale} from "./scales.js" */
import { levelLine, panelGrid, variantKeys } from "./chart.js";
import {
  cellOf,
  content,
  distinct,
  isEverywhere,
  lostSeedsNote,
  nameOf,
  placementOf,
  placementsOf,
  referenceNote,
  withPlacement,
} from "./content.js";
import { label, line, pathThrough, svg } from "./dom.js";
import { marker, strokeOf, styleOf, traceable } from "./marks.js";
import { fixed, intervalText, signed } from "./numbers.js";
import {
  differenceScale,
  fittingScale,
  limitsOf,
  linearScale,
  settingScale,
  within,
} from "./scales.js";

/**
 * @typedef {object} Sample
 * @property {number} x
 * @property {string} xLabel Samples with different ones are in different panels.
 * @property {Finding} finding
 * @property {string} group The title of its panel. A line never leaves its panel.
 * @property {string} line
 *
 * @typedef {object} Quantity What the vertical axis shows of each finding.
 * @property {(finding: Finding) => Summary} of
 * @property {(findings: Finding[]) => Scale} scale
 * @property {(plane: Plane, at: number, finding: Finding, style: Style) => SVGElement} mark
 * @property {number} [level] Where a dashed line runs.
 * @property {string} caption
 */

/** @type {(summaries: Summary[]) => [centres: number[], ends: number[]]} */
const centresAndEnds = (summaries) => [
  summaries.flatMap(({ mean }) => mean ?? []),
  summaries.flatMap(({ low, high }) => (low === null || high === null ? [] : [low, high])),
];

/** An axis for one metric's means and their intervals. @param {Finding[]} findings */
export const valueScale = (findings) =>
  fittingScale(
    ...centresAndEnds(findings.map(({ value }) => value)),
    limitsOf(findings[0]?.metric ?? ""),
  );

/** @type {(plane: Plane, at: number, finding: Finding, style: Style, shown: Summary, text: string) => SVGElement} */
const summaryMark = ({ x, y }, at, finding, style, { mean, low, high }, text) => {
  const bar = { stroke: style.colour, "stroke-opacity": 0.6 };
  return traceable(
    cellOf(finding),
    finding.metric,
    `${nameOf(cellOf(finding))}: ${finding.metric} ${text}`,
    low !== null && high !== null && line(x(at), y(low), x(at), y(high), bar),
    mean !== null && marker(x(at), y(mean), style, 0.9),
    mean !== null &&
      finding.diverged > 0 &&
      label(x(at) + 6, y(mean) - 6, "!", { fill: style.colour }),
  );
};

/** A mean with its interval, as far as the metric goes, and "!" if a seed diverged. @type {Quantity["mark"]} */
export const estimateMark = (plane, at, finding, style) => {
  const { value, decimals } = finding;
  const [low, high] = [value.low, value.high].map((end) =>
    end === null ? null : within(end, limitsOf(finding.metric)),
  );
  const text = `${fixed(value.mean, decimals)} ${intervalText(value, decimals)}`;
  return summaryMark(plane, at, finding, style, { ...value, low, high }, text);
};

/** @type {Quantity} */
const MEANS = {
  of: ({ value }) => value,
  scale: valueScale,
  mark: estimateMark,
  caption: "Means over seeds with 95% intervals. Each panel has its own vertical axis.",
};

/** For an accuracy that may be at chance for one seed and perfect for the next. @type {Quantity} */
export const SEEDS = {
  of: ({ value }) => value,
  scale: () => linearScale([0, 1], 0, [0, 1]),
  mark: (plane, at, finding, style) => {
    const { value, decimals } = finding;
    const seeds = Object.values(finding.values).flatMap((each) => each ?? []);
    const text = `${fixed(value.mean, decimals)} of ${seeds.map((each) => fixed(each, 2)).join(", ")}`;
    const node = summaryMark(plane, at, finding, style, { ...value, low: null, high: null }, text);
    const dot = { r: 2, fill: style.colour, "fill-opacity": 0.4 };
    const dots = seeds.map((each, i) => {
      const aside = seeds.length > 1 ? 14 * (i / (seeds.length - 1) - 0.5) : 0;
      return svg("circle", { cx: plane.x(at) + aside, cy: plane.y(each), ...dot });
    });
    node.firstChild?.after(...dots);
    return node;
  },
  caption: "A mark is the mean over seeds, and a small dot is one seed.",
};

/** @type {Quantity} */
export const DIFFERENCES = {
  of: ({ diff }) => diff,
  scale: (findings) => differenceScale(...centresAndEnds(findings.map(({ diff }) => diff))),
  mark: (plane, at, finding, style) => {
    const { diff, decimals } = finding;
    const text = `${signed(diff.mean, decimals)} ${intervalText(diff, decimals, signed)}`;
    return summaryMark(plane, at, finding, style, diff, text);
  },
  level: 0,
  caption: `The mean difference from ${content.against.name} at the same seed, with its 95% interval.`,
};

/** @param {unknown} value */
const valueText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** @type {(cell: Cell, axes: string[]) => string} */
const axesText = (cell, axes) =>
  axes
    .flatMap((axis) => (axis in cell.axes ? `${axis}=${valueText(cell.axes[axis])}` : []))
    .join(" ");

const ALL_AXES = distinct(content.cells.flatMap((cell) => Object.keys(cell.axes)));

/** Whether the grid has several values on these axes. @param {string[]} axes */
export const varies = (axes) =>
  distinct(content.cells.map((cell) => axesText(cell, axes))).length > 1;

/**
 * What tells a cell's grid point from the others that are equal on `axes`. An axis that moves with
 * those, as the keys of a ladder do, tells nothing.
 * @type {(axes: string[]) => (cell: Cell) => string}
 */
export const apartFrom = (axes) => {
  /** @param {string[]} some */
  const count = (some) => new Set(content.cells.map((cell) => axesText(cell, some))).size;
  const free = ALL_AXES.filter((axis) => count([...axes, axis]) > count(axes));
  return (cell) => axesText(cell, free);
};

/** The cells of each panel: all in one, unless a colour would stand for two placements. @type {(cells: Cell[]) => [string, Cell[]][]} */
const splitByPlacement = (cells) => {
  const arms = cells.filter((cell) => !isEverywhere(cell));
  const colours = distinct(arms.map((cell) => cell.variant));
  if (
    colours.length === distinct(arms.map((cell) => `${cell.variant} ${placementOf(cell)}`)).length
  ) {
    return [["", cells]];
  }
  return placementsOf(cells).map((placement) => [placement, withPlacement(cells, placement)]);
};

/** @type {(plane: Plane, samples: Sample[], quantity: Quantity) => SVGElement[]} */
const trendLine = (plane, samples, quantity) => {
  const cells = samples.map(({ finding }) => cellOf(finding));
  const style = styleOf(cells.find((cell) => !cell.isReference) ?? cells[0]);
  const path = samples.map(({ x, finding }) => [
    plane.x(x),
    plane.y(quantity.of(finding).mean ?? 0),
  ]);
  return [
    svg("path", { d: pathThrough(path), ...strokeOf(style) }),
    ...samples.map(({ x, finding }, i) => quantity.mark(plane, x, finding, styleOf(cells[i]))),
  ];
};

/** @type {<T>(items: T[], key: (item: T) => string) => T[][]} */
const groupedBy = (items, key) =>
  distinct(items.map(key)).map((each) => items.filter((item) => key(item) === each));

/** @type {(samples: Sample[], yLabel: string, quantity: Quantity) => SVGElement} */
const trendPanels = (samples, yLabel, quantity) => {
  const cells = samples.map(({ finding }) => cellOf(finding));
  const split = splitByPlacement(cells);
  /** @type {Panel[]} */
  const panels = groupedBy(samples, ({ xLabel }) => xLabel).flatMap((alongOne) => {
    const x = settingScale(alongOne.map((sample) => sample.x));
    return groupedBy(alongOne, ({ group }) => group).flatMap((inGroup) =>
      split.flatMap(([placement, inPanel]) => {
        const shown = inGroup.filter(({ finding }) => inPanel.includes(cellOf(finding)));
        if (shown.length === 0) return [];
        const lines = groupedBy(shown, ({ line }) => line).reverse();
        for (const along of lines) along.sort((a, b) => a.x - b.x);
        return {
          title: [placement, shown[0].group].filter(Boolean).join(", "),
          x,
          y: quantity.scale(shown.map(({ finding }) => finding)),
          xLabel: shown[0].xLabel,
          yLabel,
          draw: (plane) => [
            ...(quantity.level === undefined ? [] : [levelLine(plane, quantity.level)]),
            ...lines.flatMap((along) => trendLine(plane, along, quantity)),
          ],
        };
      }),
    );
  });
  // Where no panel names the placement, the legend does.
  return panelGrid(panels, variantKeys(cells, split[0][0] ? undefined : nameOf));
};

/**
 * Nothing, unless the samples have been measured at `least` places.
 * @param {Sample[]} samples
 * @param {string} yLabel
 * @param {{quantity?: Quantity, remark?: string, least?: number}} options
 * @returns {Extract<Drawing, {node: Element}> | undefined}
 */
export function trendFigure(samples, yLabel, { quantity = MEANS, remark = "", least = 2 } = {}) {
  const measured = samples.filter(({ finding }) => quantity.of(finding).mean !== null);
  if (distinct(measured.map(({ x }) => x)).length < least) return undefined;
  const findings = samples.map(({ finding }) => finding);
  return {
    node: trendPanels(measured, yLabel, quantity),
    caption:
      quantity.caption +
      (findings.some(({ diverged }) => diverged > 0) ? " A diverged seed is marked with !." : "") +
      `${remark}${referenceNote()}${lostSeedsNote(findings)}`,
  };
}
