/** @import {Drawing, Panel, Plane} from "./chart.js" */
/** @import {Cell, View} from "./content.js" */
import { panelGrid, variantKeys } from "./chart.js";
import {
  content,
  distinct,
  listNote,
  nameOf,
  placementsOf,
  referenceNote,
  shownAt,
  withPlacement,
} from "./content.js";
import { line, pathThrough, svg } from "./dom.js";
import { cross, marker, strokeOf, styleOf, traceable } from "./marks.js";
import { AMOUNT, extent, limitsOf, linearScale, logScale } from "./scales.js";

// Each arm with a diverged trial has a row of crosses above the curves, this share of them high.
const CROSS_ROW = 0.06;

/** @param {Cell} cell */
const triedBy = (cell) => cell.choice?.tried ?? [];

/** @type {(plane: Plane, cell: Cell, crossesAt: number) => SVGElement[]} */
const tuningCurve = ({ x, y }, cell, crossesAt) => {
  const style = styleOf(cell);
  const path = triedBy(cell).flatMap(({ value, mean }) =>
    mean === null ? [] : [[x(value), y(mean)]],
  );
  const marks = triedBy(cell).flatMap(({ value, mean, losses, diverged }) => {
    const where = `${nameOf(cell)}, ${content.tuning?.key}=${value}`;
    if (diverged > 0) {
      return traceable(cell, "", `${where}: diverged`, cross(x(value), y(crossesAt), style.colour));
    }
    if (mean === null) return [];
    const [low, high] = extent(losses);
    const isChosen = value === cell.choice?.chosen;
    const ring = { cx: x(value), cy: y(mean), r: 8, ...strokeOf({ colour: style.colour }) };
    return traceable(
      cell,
      "",
      `${where}: ${mean.toPrecision(5)}${isChosen ? ", chosen" : ""}`,
      line(x(value), y(low), x(value), y(high), { stroke: style.colour, "stroke-opacity": 0.6 }),
      marker(x(value), y(mean), style, 0.8),
      isChosen && svg("circle", ring),
    );
  });
  if (path.length < 2) return marks;
  return [svg("path", { d: pathThrough(path), ...strokeOf(style) }), ...marks];
};

/** @type {(view: View) => Drawing} */
export const tuningCurves = ({ point }) => {
  const { tuning } = content;
  if (!tuning) {
    return {
      absent:
        "Nothing was tuned. To judge each arm at its own best rate, add " +
        "`tune: {train.lr: [1e-3, 3e-3, 1e-2]}` to the sweep file.",
    };
  }
  const all = shownAt(point);
  const cells = all.filter((cell) => triedBy(cell).some((t) => t.mean !== null || t.diverged > 0));
  if (cells.length === 0) {
    return { absent: "No value has been tried in full yet. Write the report again once one has." };
  }
  const values = distinct(cells.flatMap(triedBy).map(({ value }) => value)).sort((a, b) => a - b);
  const x = logScale(values, distinct(values.map((value) => +value.toPrecision(2))));
  /** @type {Panel[]} */
  const panels = placementsOf(cells).map((placement) => {
    const shown = withPlacement(cells, placement);
    const losses = shown.flatMap(triedBy).flatMap((t) => (t.mean === null ? [] : t.losses));
    const [low, high] = extent(losses.length > 0 ? losses : [0, 1]);
    const diverging = shown.filter((cell) => triedBy(cell).some(({ diverged }) => diverged > 0));
    /** @param {number} row */
    const height = (row) => high + (high - low || 1) * CROSS_ROW * row;
    return {
      title: placement,
      x,
      y: linearScale(
        [low, height(diverging.length)],
        undefined,
        diverging.length > 0 ? AMOUNT : limitsOf(tuning.metric),
      ),
      xLabel: tuning.key,
      yLabel: `${tuning.metric} of the trials`,
      draw: (plane) =>
        [...shown]
          .reverse()
          .flatMap((cell) => tuningCurve(plane, cell, height(diverging.indexOf(cell) + 1))),
    };
  });
  /** @param {(cell: Cell) => unknown} isSo */
  const names = (isSo) => all.filter(isSo).map(nameOf);
  return {
    node: panelGrid(panels, variantKeys(cells)),
    caption:
      "The mean over the seeds of tuning, which no verdict uses, with a bar from the lowest seed " +
      "to the highest. A ring marks each arm's chosen value, and a cross above the curves a value " +
      `at which a trial diverged.${referenceNote()}` +
      listNote(
        "The best is at the edge, so a better value may lie beyond it",
        names((cell) => cell.choice?.atEdge),
      ) +
      listNote(
        "No value is chosen yet",
        names((cell) => cell.choice?.chosen === null),
      ),
  };
};
