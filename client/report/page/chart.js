// Figures are whole SVG documents: nothing about their look comes from the page's style sheet.

/** @import {Band, Cell} from "./content.js" */
/** @import {Style} from "./marks.js" */
/** @import {Scale} from "./scales.js" */
import { keyOf, nameOf } from "./content.js";
import { FONT, fitted, label, line, pathThrough, svg, textWidth, widest } from "./dom.js";
import { GREY, INK, marker, RULE, strokeOf, styleOf, traceable } from "./marks.js";
import { tickText } from "./numbers.js";

/**
 * @typedef {{node: Element, below?: Element, caption: string} | {absent: string}} Drawing
 * `below` is a table under a figure, and `absent` says how to get the data.
 *
 * @typedef {object} Plane
 * @property {(value: number) => number} x
 * @property {(value: number) => number} y
 * @property {{left: number, right: number, top: number, bottom: number}} edges
 *
 * @typedef {{text: string, style: Style, hasLine?: boolean, startsRow?: boolean}} Key
 *
 * @typedef {object} Panel
 * @property {string} title
 * @property {Scale} x
 * @property {Scale} y
 * @property {string} xLabel
 * @property {string} yLabel
 * @property {(plane: Plane) => SVGElement[]} draw
 */

export const FIGURE_WIDTH = 940;
export const MIDDLE = { "text-anchor": "middle" };
export const END = { "text-anchor": "end" };
export const BOLD = { "font-weight": "bold" };

let clipCount = 0;

/** @param {Scale} scale */
const ticksWidth = ({ ticks }) => widest(ticks.map((tick) => tickText(tick, ticks)));

/** @type {(width: number, height: number, children: SVGElement[]) => SVGElement} */
export const canvas = (width, height, children) => {
  const size = { width: Math.ceil(width), height: Math.ceil(height) };
  const viewBox = `0 0 ${size.width} ${size.height}`;
  const root = svg("svg", { ...size, viewBox, "font-family": FONT, "font-size": 12, fill: INK });
  root.append(svg("rect", { ...size, fill: "white" }));
  for (const child of children) root.append(child);
  return root;
};

/** At the top of a figure, in as many rows as it takes. @type {(keys: Key[], width: number) => {node: SVGElement, height: number}} */
export const legend = (keys, width) => {
  const node = svg("g");
  let [x, y] = [12, 12];
  for (const { text, style, hasLine, startsRow } of keys) {
    const shown = fitted(text, 260);
    const lead = hasLine ? 24 : 10;
    if (x > 12 && (startsRow || x + lead + 6 + textWidth(shown) > width)) [x, y] = [12, y + 18];
    if (hasLine) node.append(line(x, y, x + lead, y, strokeOf(style)));
    if (style.shape !== undefined) node.append(marker(x + lead / 2, y, style, 0.9));
    node.append(label(x + lead + 5, y, shown));
    x += lead + textWidth(shown) + 22;
  }
  return { node, height: y + 14 };
};

/** One for each style among the cells. @type {(cells: Cell[], textOf?: typeof keyOf) => Key[]} */
export const variantKeys = (cells, textOf = keyOf) =>
  [...new Map(cells.map((cell) => [textOf(cell), cell])).values()].map((cell) => ({
    text: textOf(cell),
    style: styleOf(cell),
    hasLine: true,
  }));

/**
 * @param {Panel} panel
 * @param {{left: number, top: number, width: number, height: number}} box Of the plot alone.
 * @param {boolean} hasYLabel
 */
function drawPanel(panel, { left, top, width, height }, hasYLabel) {
  const [right, bottom] = [left + width, top + height];
  /** @type {Plane} */
  const plane = {
    x: (value) => left + panel.x.share(value) * width,
    y: (value) => bottom - panel.y.share(value) * height,
    edges: { left, right, top, bottom },
  };
  const small = { "font-size": 11, fill: GREY };
  const group = svg("g", {}, label(left, top - 12, fitted(panel.title, width * 0.87), BOLD));
  for (const tick of panel.y.ticks) {
    const y = plane.y(tick);
    group.append(line(left, y, right, y, { stroke: RULE }));
    group.append(label(left - 5, y, tickText(tick, panel.y.ticks), { ...small, ...END }));
  }
  for (const tick of panel.x.ticks) {
    const x = plane.x(tick);
    group.append(line(x, bottom, x, bottom + 4, { stroke: GREY }));
    group.append(label(x, bottom + 13, tickText(tick, panel.x.ticks), { ...small, ...MIDDLE }));
  }
  if (hasYLabel && panel.yLabel) {
    const x = left - ticksWidth(panel.y) - 17;
    const transform = `translate(${x.toFixed(1)} ${top + height / 2}) rotate(-90)`;
    const text = fitted(panel.yLabel + panel.y.note, height + 50);
    group.append(label(0, 0, text, { ...MIDDLE, transform }));
  }
  const id = `plot-${++clipCount}`;
  // A mark on a closed end of an axis is drawn whole.
  const [[west, east], [south, north]] = [panel.x, panel.y].map(({ closed }) =>
    [0, 1].map((end) => (closed?.[end] ? 9 : 0)),
  );
  const clip = {
    x: left - west,
    y: top - north,
    width: width + west + east,
    height: height + north + south,
  };
  group.append(
    svg("path", { d: `M${left},${top}V${bottom}H${right}`, fill: "none", stroke: GREY }),
    label(left + width / 2, bottom + 30, panel.xLabel + panel.x.note, MIDDLE),
    svg("clipPath", { id }, svg("rect", clip)),
    svg("g", { "clip-path": `url(#${id})` }, ...panel.draw(plane)),
  );
  return group;
}

/** Small multiples under one legend. @type {(panels: Panel[], keys: Key[]) => SVGElement} */
export const panelGrid = (panels, keys) => {
  const columns = panels.length <= 3 ? panels.length : [5, 6, 9].includes(panels.length) ? 3 : 4;
  const width = columns === 1 ? 560 : FIGURE_WIDTH;
  const height = [270, 260, 210, 170][columns - 1];
  const key = legend(keys, width);
  const gutter = Math.max(...panels.map((panel) => ticksWidth(panel.y))) + 14;
  const step = Math.floor((width - 22) / columns);
  const notes = new Set(panels.map((panel) => panel.y.note));
  const drawn = panels.map((panel, i) => {
    const left = Math.round(16 + gutter + (i % columns) * step);
    const top = key.height + 26 + Math.floor(i / columns) * (height + 70);
    const box = { left, top, width: Math.round(step - gutter - 6), height };
    if (notes.size === 1) return drawPanel(panel, box, i % columns === 0);
    // The row's label cannot speak for every panel's scale, so each title does.
    const own = { ...panel, title: panel.title + panel.y.note, y: { ...panel.y, note: "" } };
    return drawPanel(own, box, i % columns === 0);
  });
  const rows = Math.ceil(panels.length / columns);
  return canvas(width, key.height + rows * (height + 70), [key.node, ...drawn]);
};

export const GUIDE = { stroke: GREY, "stroke-dasharray": "4 3" };

/** A dashed line across the plot. @type {(plane: Plane, value: number) => SVGElement} */
export const levelLine = ({ y, edges }, value) =>
  line(edges.left, y(value), edges.right, y(value), GUIDE);

/** The seeds' mean as a line, over their range. @type {(plane: Plane, cell: Cell, band: Band, metric: string) => SVGElement} */
export const bandLine = ({ x, y }, cell, band, metric) => {
  const style = styleOf(cell);
  /** @param {number} column */
  const edge = (column) => band.map((point) => [x(point[0]), y(point[column])]);
  const outline = `${pathThrough([...edge(2), ...edge(3).reverse()])}Z`;
  return traceable(
    cell,
    metric,
    nameOf(cell),
    svg("path", { d: outline, fill: style.colour, "fill-opacity": 0.16 }),
    svg("path", { d: pathThrough(edge(1)), ...strokeOf(style) }),
  );
};
