// What a placement search has tried, and what it has learnt about each layer.

/** @import {Drawing, Key, Panel, Plane} from "./chart.js" */
/** @import {Cell, Searched, View} from "./content.js" */
import { levelLine, panelGrid } from "./chart.js";
import {
  cellsAt,
  content,
  distinct,
  findingOf,
  listNote,
  metricNamed,
  nameOf,
  referenceOf,
} from "./content.js";
import { pathThrough, svg } from "./dom.js";
import {
  cross,
  GREY,
  INK,
  MARGIN_BAND,
  marker,
  STANDARD_SHADE,
  strokeOf,
  styleOf,
  traceable,
} from "./marks.js";
import { signed } from "./numbers.js";
import { differenceScale, layerScale, linearScale } from "./scales.js";
import { DIFFERENCES } from "./trends.js";

const REPLACED_SHADE = "#b5b5b5";

const search = content.search ?? { metric: "", margin: 0, sign: -1 };

/** @type {(point: string) => {cell: Cell, record: Searched}[]} */
const searchesAt = (point) =>
  cellsAt(point).flatMap((cell) => (cell.searched ? { cell, record: cell.searched } : []));

/** As the terminal has it. @param {boolean[]} standard */
const mapText = (standard) => standard.map((is) => (is ? "S" : ".")).join("");

/** @param {boolean[]} standard */
const countOf = (standard) => standard.filter(Boolean).length;

/** @type {(cell: Cell, record: Searched) => Panel} */
const contributionPanel = (cell, { contributions, found }) => ({
  title: nameOf(cell),
  x: layerScale(contributions.length),
  y: linearScale([0, ...contributions.flatMap((each) => each ?? [])]),
  xLabel: "layer",
  yLabel: `${search.metric} is worse by`,
  draw: (plane) => [
    ...contributions.flatMap((value, i) => {
      if (value === null) return [];
      const [zero, end] = [plane.y(0), plane.y(value)];
      const bar = {
        x: plane.x(i + 0.65),
        width: plane.x(0.7) - plane.x(0),
        y: Math.min(zero, end),
        height: Math.max(1.5, Math.abs(zero - end)),
        fill: found?.[i] ? STANDARD_SHADE : REPLACED_SHADE,
      };
      const text = `layer ${i + 1}: ${signed(value, 4)}, ${found?.[i] ? "kept" : "replaced"}`;
      return traceable(cell, search.metric, text, svg("rect", bar));
    }),
    levelLine(plane, 0),
  ],
});

/** @type {(view: View) => Drawing} */
export const layerContributions = ({ point }) => {
  const ended = searchesAt(point).filter(({ record }) => record.found);
  if (ended.length === 0) {
    return {
      absent: "The search has not ended at this grid point. Write the report again once it has.",
    };
  }
  /** @type {Key[]} */
  const keys = [
    { text: "keeps standard attention", style: { colour: STANDARD_SHADE, shape: 1 } },
    { text: "has the variant", style: { colour: REPLACED_SHADE, shape: 1 } },
  ];
  const unknown = ended.flatMap(({ record }) =>
    record.contributions.flatMap((value, i) => (value === null ? `layer ${i + 1}` : [])),
  );
  return {
    node: panelGrid(
      ended.map(({ cell, record }) => contributionPanel(cell, record)),
      keys,
    ),
    caption:
      `By how much ${search.metric} worsened when that layer alone got the variant, in the smallest ` +
      "placement within the margin that was tried both ways. The shades are the placement that the " +
      "search found. The bars come from its trials and have no test, and they need not add up." +
      listNote("The trials give no estimate for", distinct(unknown)),
  };
};

/** Joins the best trial at each count of standard layers. @type {(plane: Plane, record: Searched) => SVGElement[]} */
const bestLine = ({ x, y }, { tried }) => {
  /** @type {Map<number, number>} */
  const best = new Map();
  for (const { standard, difference, diverged } of tried) {
    if (difference === null || diverged) continue;
    const known = best.get(countOf(standard));
    if (known === undefined || search.sign * (difference - known) > 0)
      best.set(countOf(standard), difference);
  }
  const path = [...best].sort(([a], [b]) => a - b).map(([count, value]) => [x(count), y(value)]);
  return path.length < 2
    ? []
    : [svg("path", { d: pathThrough(path), ...strokeOf({ colour: GREY }), "stroke-width": 1 })];
};

/** @type {(plane: Plane, cell: Cell, record: Searched) => SVGElement[]} */
const trialMarks = ({ x, y, edges }, cell, { tried, found }) =>
  tried.flatMap(({ standard, difference, diverged }) => {
    const [map, across] = [mapText(standard), x(countOf(standard))];
    if (diverged) {
      const edge = search.sign > 0 ? edges.bottom - 6 : edges.top + 6;
      return traceable(cell, "", `${map}: diverged`, cross(across, edge, GREY));
    }
    if (difference === null) return [];
    const isFound = found !== null && map === mapText(found);
    return traceable(
      cell,
      "",
      `${map}: ${signed(difference, 4)}${isFound ? ", found" : ""}`,
      marker(across, y(difference), { colour: GREY, shape: 0 }, 0.6),
      isFound &&
        svg("circle", { cx: across, cy: y(difference), r: 7, ...strokeOf({ colour: INK }) }),
    );
  });

/** The found placement on fresh seeds, if that is held against the baseline too. @param {Cell} cell */
const verdictOf = (cell) => {
  const finding = findingOf(metricNamed(search.metric), cell);
  const isComparable = referenceOf(cell)?.isBaseline && !content.against.byAxis;
  return isComparable && finding?.diff.mean !== null ? finding : undefined;
};

/** @type {(cell: Cell, record: Searched) => Panel} */
const qualityPanel = (cell, record) => {
  const verdict = verdictOf(cell);
  const allowed = -search.sign * search.margin;
  const centres = record.tried.flatMap((each) => (each.diverged ? [] : (each.difference ?? [])));
  const { mean, low, high } = verdict?.diff ?? {};
  const layers = record.tried[0].standard.length;
  return {
    title: nameOf(cell),
    x: layerScale(layers, 0),
    y: differenceScale(centres, [allowed, mean ?? 0, low ?? 0, high ?? 0]),
    xLabel: "standard layers",
    yLabel: `difference in ${search.metric}`,
    draw: (plane) => {
      const [zero, end] = [plane.y(0), plane.y(allowed)];
      const { left, right } = plane.edges;
      const band = {
        x: left,
        width: right - left,
        y: Math.min(zero, end),
        height: Math.abs(zero - end),
      };
      // Beside its trial, which it would hide.
      const beside = countOf(record.found ?? []) + Math.min(0.4, 0.03 * (layers + 1));
      return [
        svg("rect", { ...band, ...MARGIN_BAND }),
        levelLine(plane, 0),
        ...bestLine(plane, record),
        ...trialMarks(plane, cell, record),
        ...(verdict ? [DIFFERENCES.mark(plane, beside, verdict, styleOf(cell))] : []),
      ];
    },
  };
};

/** @type {(view: View) => Drawing} */
export const qualityByStandardLayers = ({ point }) => {
  const begun = searchesAt(point).filter(({ record }) =>
    record.tried.some(({ difference, diverged }) => difference !== null || diverged),
  );
  if (begun.length === 0) {
    return {
      absent: "No trial has ended at this grid point. Write the report again once some have.",
    };
  }
  /** @type {Key[]} */
  const keys = [
    { text: "a placement that was tried", style: { colour: GREY, shape: 0 } },
    ...begun
      .filter(({ cell }) => verdictOf(cell))
      .map(({ cell }) => ({ text: `${nameOf(cell)} on fresh seeds`, style: styleOf(cell) })),
  ];
  return {
    node: panelGrid(
      begun.map(({ cell, record }) => qualityPanel(cell, record)),
      keys,
    ),
    caption:
      "Each placement's difference from the model whose layers are all standard, on the search's " +
      "own seeds. The line joins the best at each count, the green band is the margin of " +
      `${search.margin}, a ring marks the placement that was found, and a cross one that diverged. ` +
      "The best of several trials is partly lucky, so the verdict rests on fresh seeds alone" +
      (keys.length > 1 ? ", whose mean has its 95% interval." : ".") +
      listNote(
        "Still searching",
        begun.filter(({ record }) => !record.found).map(({ cell }) => nameOf(cell)),
      ),
  };
};
