/** @import {Cell} from "./content.js" */
/** @import {Attributes, Child} from "./dom.js" */
import { content, distinct, isReferenceArm } from "./content.js";
import { svg } from "./dom.js";

/** @typedef {{colour: string, shape?: number, dash?: string}} Style */

export const INK = "#1a1a1a";
export const GREY = "#666666";
export const RULE = "#e4e4e4";
export const STANDARD_SHADE = "#333333";
export const MARGIN_BAND = { fill: "#009e73", "fill-opacity": 0.12 };

// Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes repeat what they say.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const LAYER_SHADES = ["#d0d0d0", "#7fb3d5", "#e6c079", "#8fcdb4"];
const DASHES = [undefined, "7 2", "2 2", "7 2 2 2"];
const SHAPES = [
  "M-4,0a4,4 0 1 0 8,0a4,4 0 1 0 -8,0Z",
  "M-3.5,-3.5h7v7h-7Z",
  "M0,-4.8L4.6,3.6H-4.6Z",
  "M0,-5L5,0L0,5L-5,0Z",
  "M0,4.8L4.6,-3.6H-4.6Z",
  "M-1.6,-4.8h3.2v3.2h3.2v3.2h-3.2v3.2h-3.2v-3.2h-3.2v-3.2h3.2Z",
];

/** @type {Record<string, Style | undefined>} */
export const VERDICT_STYLES = {
  better: { colour: COLOURS[0], shape: 0 },
  worse: { colour: COLOURS[1], shape: 1 },
  equivalent: { colour: COLOURS[2], shape: 3 },
  unresolved: { colour: GREY, shape: SHAPES.length },
};

const colourOrder = distinct(content.cells.filter((c) => !c.isBaseline).map((c) => c.variant));

/** A variant or a named arm looks the same in every figure. A reference is dashed and hollow. @type {(cell: Cell) => Style} */
export const styleOf = (cell) => {
  const asReference = { shape: SHAPES.length, dash: "4 3" };
  if (isReferenceArm(cell)) return { colour: INK, ...asReference };
  if (cell.isBaseline) return { colour: GREY, shape: 0, ...(cell.isReference && asReference) };
  const index = colourOrder.indexOf(cell.variant);
  const colour = COLOURS[index % COLOURS.length];
  if (cell.isReference) return { colour, ...asReference, shape: hollow(index) };
  return { colour, shape: index, dash: DASHES[Math.floor(index / COLOURS.length) % DASHES.length] };
};

/** @param {number} shape */
export const hollow = (shape) => (shape % SHAPES.length) + SHAPES.length;

/** The shapes come filled, then hollow. @type {(x: number, y: number, style: Style, size?: number) => SVGElement} */
export const marker = (x, y, { colour, shape = 0 }, size = 1) =>
  svg("path", {
    d: SHAPES[shape % SHAPES.length],
    transform: `translate(${x.toFixed(1)} ${y.toFixed(1)}) scale(${size})`,
    fill: Math.floor(shape / SHAPES.length) % 2 ? "white" : colour,
    stroke: colour,
    "stroke-width": 1.2,
  });

/** What marks a diverged run. @type {(x: number, y: number, colour: string) => SVGElement} */
export const cross = (x, y, colour) =>
  svg("path", { d: `M${x - 4},${y - 4}l8,8m0,-8l-8,8`, stroke: colour, "stroke-width": 2 });

/** @type {(style: Style) => Attributes} */
export const strokeOf = ({ colour, dash }) => ({
  fill: "none",
  stroke: colour,
  "stroke-width": 1.5,
  "stroke-dasharray": dash,
  "stroke-linejoin": "round",
});

/** A box for each layer, dark where attention is standard. @type {(x: number, y: number, layers: string[], width: number) => SVGElement} */
export const layerMap = (x, y, layers, width) => {
  const step = width / layers.length;
  const others = distinct(layers.filter((layer) => layer !== "standard"));
  const boxes = layers.map((layer, i) =>
    svg("rect", {
      x: x + i * step,
      y: y - 4.5,
      width: step * (step > 3 ? 0.8 : 1),
      height: 9,
      fill:
        layer === "standard"
          ? STANDARD_SHADE
          : LAYER_SHADES[others.indexOf(layer) % LAYER_SHADES.length],
    }),
  );
  return svg("g", {}, svg("title", {}, layers.join(", ")), ...boxes);
};

/** @type {(layers: string[], most: number) => number} */
export const layerMapWidth = (layers, most) => Math.min(most, 9 * layers.length);

const hasPatterns = content.cells.some(({ layers }) => new Set([...layers, "standard"]).size > 2);

export const LAYER_MAP_KEY = `Layer maps run from first to last, with standard attention dark${
  hasPatterns ? " and a tint for each other variant of the model" : ""
}.`;

/**
 * Marks that have a tooltip, and that show the cell's runs when clicked.
 * @type {(cell: Cell, metric: string, tooltip: string, ...marks: Child[]) => SVGElement}
 */
export const traceable = (cell, metric, tooltip, ...marks) =>
  svg(
    "g",
    { "data-cell": content.cells.indexOf(cell), "data-metric": metric },
    svg("title", {}, tooltip),
    ...marks,
  );
