// What attention does in each layer, for one placement.

/** @import {Drawing, Panel, Plane} from "./chart.js" */
/** @import {Cell, View} from "./content.js" */
import {
  BOLD,
  bandLine,
  canvas,
  END,
  FIGURE_WIDTH,
  legend,
  MIDDLE,
  panelGrid,
  variantKeys,
} from "./chart.js";
import {
  findingOf,
  isReferenceArm,
  lostSeedsNote,
  metricNamed,
  nameOf,
  referenceNote,
  referenceOf,
  shownAt,
  withPlacement,
} from "./content.js";
import { fitted, label, line, pathThrough, svg, widest } from "./dom.js";
import { GREY, INK, marker, RULE, strokeOf, styleOf, traceable } from "./marks.js";

import { extent, layerScale, linearScale, signedLogScale } from "./scales.js";

const RESCALED = ["entropy", "concentration", "head_diversity"];
const INDICATORS = [...RESCALED, "sink", ...[0, 1, 2, 3].map((n) => `local_focus[${n}]`)];
const RADAR_LABELS = [
  "entropy",
  "conc.",
  "head div.",
  "sink",
  "local 0",
  "local 1",
  "local 2",
  "local 3",
];
const QUANTILES = ["min", "p01", "p25", "p50", "p75", "p99", "max"].map((name) => `score_${name}`);

const NO_INDICATORS = {
  absent:
    "No run of this placement has indicators. Add an `eval` section to the sweep file and run it " +
    "again; trained runs are reused. Layers of `mlp` have no attention, and so no indicators.",
};

/** @type {(view: View, indicator: string) => Cell[]} */
const cellsWith = ({ point, placement }, indicator) =>
  withPlacement(shownAt(point), placement).filter((cell) => cell.indicators[indicator]);

/** A diverged run has no indicators. @param {View} view */
const seedsLeftOut = ({ point, placement }) =>
  lostSeedsNote(
    withPlacement(shownAt(point), placement).flatMap(
      (cell) => findingOf(metricNamed("val_loss"), cell) ?? [],
    ),
  );

/** @type {(cell: Cell, indicator: string, layer: number) => number | undefined} */
const valueAt = (cell, indicator, layer) =>
  cell.indicators[indicator]?.find(([x]) => x === layer)?.[1];

/** @type {(view: View) => Drawing} */
export const indicatorsByLayer = (view) => {
  const cells = cellsWith(view, "entropy");
  if (cells.length === 0) return NO_INDICATORS;
  const layers = extent(cells.map((cell) => cell.layers.length))[1];
  /** @type {Panel[]} */
  const panels = INDICATORS.map((name) => ({
    title: name,
    x: layerScale(layers),
    y: linearScale(cells.flatMap((cell) => cell.indicators[name] ?? []).flatMap((p) => p.slice(2))),
    xLabel: "layer",
    yLabel: "",
    draw: (plane) =>
      [...cells].reverse().flatMap((cell) => {
        const band = cell.indicators[name];
        if (!band) return [];
        const node = bandLine(plane, cell, band, "");
        const size = layers > 12 ? 0.45 : 0.7;
        node.append(...band.map(([x, y]) => marker(plane.x(x), plane.y(y), styleOf(cell), size)));
        return [node];
      }),
  }));
  return {
    node: panelGrid(panels, variantKeys(cells)),
    caption:
      `Shown: ${view.placement}. Raw values on validation text: the mean over seeds, in a band ` +
      "from the lowest seed to the highest. Layers without attention have no mark." +
      referenceNote() +
      seedsLeftOut(view),
  };
};

/** @type {(view: View) => Drawing} */
export const radarPlots = (view) => {
  const all = cellsWith(view, "entropy");
  if (all.length === 0) return NO_INDICATORS;
  const layer = Number(view.layer);
  const cells = all.filter((cell) => valueAt(cell, "entropy", layer) !== undefined);
  if (cells.length === 0) return { absent: `Layer ${layer} has no attention. Choose another.` };
  // Over every layer and placement, so that plots of the same grid point compare.
  const ranges = RESCALED.map((name) =>
    extent(shownAt(view.point).flatMap((cell) => cell.indicators[name]?.map((p) => p[1]) ?? [])),
  );
  /** @type {(cell: Cell, axis: number) => number} */
  const reach = (cell, axis) => {
    const value = valueAt(cell, INDICATORS[axis], layer) ?? 0;
    if (axis >= RESCALED.length)
      return Math.min(1, INDICATORS[axis] === "sink" ? value : 2 * value);
    const [low, high] = ranges[axis];
    return high > low ? Math.max(0, (value - low) / (high - low)) : 0.5;
  };

  const judged = cells.filter((cell) => !cell.isReference);
  const shown = judged.length > 0 ? judged : cells;
  const columns = [5, 6].includes(shown.length) ? 3 : Math.min(4, shown.length);
  const pitch = Math.min(300, FIGURE_WIDTH / columns);
  const radius = (pitch / 2 - widest(RADAR_LABELS) - 2) / 1.07;
  const rowHeight = 2 * radius + 72;
  const key = legend(variantKeys(cells), columns * pitch);
  const plots = shown.map((cell, i) => {
    const x = ((i % columns) + 0.5) * pitch;
    const y = key.height + Math.floor(i / columns) * rowHeight + radius + 46;
    /** @type {(axis: number, share: number) => number[]} */
    const spoke = (axis, share) => {
      const angle = (2 * Math.PI * axis) / INDICATORS.length;
      return [x + radius * share * Math.sin(angle), y - radius * share * Math.cos(angle)];
    };
    /** @param {(axis: number) => number} share */
    const polygon = (share) =>
      `${pathThrough(INDICATORS.map((_, axis) => spoke(axis, share(axis))))}Z`;
    const title = fitted(`${nameOf(cell)}, layer ${layer}`, pitch * 0.9);
    const plot = svg("g", {}, label(x, y - radius - 34, title, { ...MIDDLE, ...BOLD }));
    for (const ring of [0.25, 0.5, 0.75, 1]) {
      plot.append(svg("path", { d: polygon(() => ring), fill: "none", stroke: RULE }));
    }
    for (const [axis, text] of RADAR_LABELS.entries()) {
      const [[endX, endY], [textX, textY]] = [spoke(axis, 1), spoke(axis, axis % 4 ? 1.07 : 1.13)];
      const anchor = axis % 4 === 0 ? MIDDLE : axis > 4 ? END : {};
      plot.append(line(x, y, endX, endY, { stroke: RULE }));
      plot.append(label(textX, textY, text, { ...anchor, "font-size": 11, fill: GREY }));
    }
    for (const each of new Set([cell, ...cells.filter((other) => other === referenceOf(cell))])) {
      const style = styleOf(each);
      const area = each.isReference ? {} : { fill: style.colour, "fill-opacity": 0.2 };
      const outline = svg("path", {
        d: polygon((axis) => reach(each, axis)),
        ...strokeOf(style),
        ...area,
      });
      const values = INDICATORS.map((name) => `${name} ${valueAt(each, name, layer)}`);
      plot.append(traceable(each, "", [nameOf(each), ...values].join("\n"), outline));
    }
    return plot;
  });
  const height = key.height + Math.ceil(shown.length / columns) * rowHeight;
  return {
    node: canvas(columns * pitch, height, [key.node, ...plots]),
    caption:
      "Means over seeds, from 0 at the centre to 1 at the rim. Entropy, concentration and head " +
      "diversity are min-max normalised over all cells and layers; local focus is doubled, up to 1." +
      referenceNote() +
      seedsLeftOut(view),
  };
};

/** @type {(plane: Plane, cell: Cell, layer: number) => SVGElement[]} */
const scoreBox = ({ x, y }, cell, layer) => {
  const values = QUANTILES.flatMap((name) => valueAt(cell, name, layer) ?? []);
  if (values.length < QUANTILES.length) return [];
  const [least, p01, p25, p50, p75, p99, most] = values.map(y);
  const colour = cell.layers[layer - 1] === "standard" ? GREY : styleOf(cell).colour;
  const [middle, half] = [x(layer), Math.min(10, (x(2) - x(1)) * 0.36)];
  const box = { x: middle - half, y: p75, width: 2 * half, height: Math.max(0.5, p25 - p75) };
  return [
    traceable(
      cell,
      "",
      `${nameOf(cell)}, layer ${layer}: ${values.join(", ")}`,
      line(middle, p01, middle, p99, { stroke: colour }),
      svg("rect", { ...box, fill: "white" }),
      svg("rect", {
        ...box,
        fill: colour,
        "fill-opacity": 0.5,
        stroke: colour,
        "stroke-width": 0.8,
      }),
      line(middle - half, p50, middle + half, p50, { stroke: INK, "stroke-width": 1.2 }),
      ...[least, most].map((cy) => svg("circle", { cx: middle, cy, r: 1.4, fill: colour })),
    ),
  ];
};

/** @type {(view: View) => Drawing} */
export const scoreDistributions = (view) => {
  const cells = cellsWith(view, "score_p50");
  if (cells.length === 0) return NO_INDICATORS;
  const ends = cells.flatMap((cell) =>
    QUANTILES.flatMap((name) => cell.indicators[name]?.map((point) => point[1]) ?? []),
  );
  const y = extent(ends.map(Math.abs))[1] > 50 ? signedLogScale(ends, 1) : linearScale(ends);
  /** @type {Panel[]} */
  const panels = cells.map((cell) => ({
    title: nameOf(cell),
    x: layerScale(cell.layers.length),
    y,
    xLabel: "layer",
    yLabel: "score",
    draw: (plane) => cell.layers.flatMap((_, i) => scoreBox(plane, cell, i + 1)),
  }));
  const keys = variantKeys(
    cells.filter(
      (cell) =>
        cell.layers.some((layer) => layer !== "standard") &&
        (isReferenceArm(cell) ||
          !cells.some((other) => other !== cell && referenceOf(other) === cell)),
    ),
  ).map(({ text, style }) => ({
    text: `${text} layer`,
    style: { colour: style.colour, shape: 1 },
  }));
  return {
    node: panelGrid(panels, [
      { text: "standard layer", style: { colour: GREY, shape: 1 } },
      ...keys,
    ]),
    caption:
      "Attention scores before the softmax. Boxes span the quartiles and whiskers the 1st to 99th " +
      "percentile; dots are the extremes. Each is a mean over seeds." +
      referenceNote() +
      seedsLeftOut(view),
  };
};
