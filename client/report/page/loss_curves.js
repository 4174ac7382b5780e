/** @import {Drawing, Panel, Plane} from "./chart.js" */
/** @import {Band, Cell, View} from "./content.js" */
import { bandLine, panelGrid, variantKeys } from "./chart.js";
import {
  content,
  listNote,
  nameOf,
  placementsOf,
  referenceNote,
  shownAt,
  withPlacement,
} from "./content.js";
import { pathThrough, svg } from "./dom.js";
import { cross, marker, strokeOf, styleOf, traceable } from "./marks.js";
import { AMOUNT, extent, linearScale } from "./scales.js";

// The axis leaves out the steep start, which would flatten the differences at the end.
const START_LEFT_OUT = 0.1;

const UNIT = content.probe ? "nats an answer" : "nats a token";

/** A thin line that ends in a cross, which stays in view. @type {(plane: Plane, cell: Cell, band: Band, ceiling: number) => SVGElement} */
const divergedLine = ({ x, y }, cell, band, ceiling) => {
  const points = band.map(([step, loss]) => [x(step), y(loss)]);
  const [step, loss] = band[band.length - 1] ?? [0, ceiling];
  const [endX, endY] = [Math.max(x(step), x(0) + 5), y(Math.min(loss, ceiling))];
  const stroke = strokeOf({ colour: styleOf(cell).colour });
  return traceable(
    cell,
    "train_loss",
    `${nameOf(cell)}: a diverged seed`,
    points.length > 0 && svg("path", { d: pathThrough(points), ...stroke, "stroke-width": 0.7 }),
    cross(endX, endY, styleOf(cell).colour),
  );
};

/** The points that the axes must hold: those of diverged seeds only if there are no others. @param {Cell[]} cells */
function framedPoints(cells) {
  const sound = cells.flatMap((cell) => cell.loss);
  return sound.length > 0 ? sound : cells.flatMap((cell) => cell.divergedLoss.flat());
}

/** @type {(title: string, cells: Cell[], lastStep: number) => Panel} */
const lossPanel = (title, cells, lastStep) => {
  const points = framedPoints(cells);
  const start = extent(points.map(([step]) => step))[1] * START_LEFT_OUT;
  const late = points.filter(([step]) => step >= start).flatMap(([, , low, high]) => [low, high]);
  const [floor, ceiling] = extent(late.length > 0 ? late : [0, 1]);
  return {
    title,
    x: linearScale([0, lastStep * 1.02], 0),
    y: linearScale([floor, ceiling], 0.04, AMOUNT),
    xLabel: "step",
    yLabel: `training loss (${UNIT})`,
    draw: (plane) =>
      [...cells]
        .reverse()
        .flatMap((cell) => [
          ...(cell.loss.length > 0 ? [bandLine(plane, cell, cell.loss, "train_loss")] : []),
          ...cell.divergedLoss.map((band) => divergedLine(plane, cell, band, ceiling)),
        ]),
  };
};

/** @type {(view: View) => Drawing} */
export const lossCurves = ({ point }) => {
  const cells = shownAt(point);
  const steps = cells
    .flatMap((cell) => [cell.loss, ...cell.divergedLoss].flat())
    .map(([step]) => step);
  if (steps.length === 0) {
    return { absent: "No run has reported its loss yet. Write the report again once one has." };
  }
  const panels = placementsOf(cells).map((placement) =>
    lossPanel(placement, withPlacement(cells, placement), extent(steps)[1]),
  );
  const keys = variantKeys(cells).map((key) => ({
    ...key,
    style: { ...key.style, shape: undefined },
  }));
  return {
    node: panelGrid(panels, keys),
    caption:
      "The mean over the seeds that have reached each step, in a band from the lowest seed to the " +
      "highest. Each point averages a stretch of steps. Each panel has its own vertical " +
      "axis, which leaves out the start. A " +
      `diverged seed is a thin line of its own that ends in a cross.${referenceNote()}`,
  };
};

/** @type {(title: string, cells: Cell[], lastStep: number) => Panel} */
const validationPanel = (title, cells, lastStep) => {
  const late = cells.flatMap(({ validation }) =>
    validation.filter(([step]) => step >= validation[validation.length - 1][0] * START_LEFT_OUT),
  );
  return {
    title,
    x: linearScale([0, lastStep * 1.02], 0),
    y: linearScale(
      late.flatMap(([, , low, high]) => [low, high]),
      undefined,
      AMOUNT,
    ),
    xLabel: "step",
    yLabel: `validation loss (${UNIT})`,
    draw: (plane) =>
      [...cells].reverse().map((cell) => {
        const node = bandLine(plane, cell, cell.validation, "val_loss");
        // Among many points, marks would hide the line.
        const marked = cell.validation.length > 25 ? cell.validation.slice(-1) : cell.validation;
        node.append(...marked.map(([x, y]) => marker(plane.x(x), plane.y(y), styleOf(cell), 0.6)));
        return node;
      }),
  };
};

/** @type {(view: View) => Drawing} */
export const validationCurves = ({ point }) => {
  const cells = shownAt(point).filter((cell) => cell.validation.length > 0);
  if (cells.length === 0) {
    return {
      absent:
        "Add `eval_every` under `train` in the sweep file, such as `eval_every: 100`. It changes " +
        "no result, so runs that are trained already are not trained again, and have no curve.",
    };
  }
  const lastStep = extent(cells.flatMap((cell) => cell.validation.map(([step]) => step)))[1];
  const panels = placementsOf(cells).map((placement) =>
    validationPanel(placement, withPlacement(cells, placement), lastStep),
  );
  const without = shownAt(point).filter((cell) => !cells.includes(cell));
  return {
    node: panelGrid(panels, variantKeys(cells)),
    caption:
      "The mean over the seeds that were validated at each step, in a band from the lowest seed " +
      "to the highest. Diverged seeds are left out. Each panel has its own vertical axis, which " +
      `leaves out the start.${referenceNote()}${listNote("No curve", without.map(nameOf))}`,
  };
};
