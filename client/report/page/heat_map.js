/** @import {Drawing} from "./chart.js" */
/** @import {Finding, View} from "./content.js" */
import { BOLD, canvas, END, FIGURE_WIDTH, MIDDLE } from "./chart.js";
import {
  cellOf,
  content,
  distinct,
  isReferenceArm,
  lostSeeds,
  lostSeedsNote,
  nameOf,
  placementOf,
} from "./content.js";
import { fitted, label, svg, textWidth, widest } from "./dom.js";
import { GREY, INK, LAYER_MAP_KEY, layerMap, layerMapWidth, traceable } from "./marks.js";
import { fixed, signed } from "./numbers.js";
import { differenceScale, extent } from "./scales.js";

const TILE_HEIGHT = 54;

/** From vermilion at -1 through white to blue at 1; light enough for dark text. @param {number} merit */
function shade(merit) {
  const end = merit > 0 ? [74, 155, 209] : [232, 131, 58];
  const channels = end.map((channel) => Math.round(247 + (channel - 247) * Math.abs(merit)));
  return `rgb(${channels.join(",")})`;
}

/** @type {(finding: Finding, x: number, y: number, width: number, fill: string) => SVGElement} */
const tile = (finding, x, y, width, fill) => {
  const { value, diff, decimals, verdict } = finding;
  const mark = (finding.diverged ? "!" : "") + (finding.missing ? "*" : "");
  const mean =
    value.mean === null && finding.diverged ? "diverged" : fixed(value.mean, decimals) + mark;
  const isSettled = verdict !== "unresolved";
  const small = { ...MIDDLE, "font-size": 10.5 };
  const middle = x + width / 2;
  return traceable(
    cellOf(finding),
    finding.metric,
    `${nameOf(cellOf(finding))}: ${[finding.phrase, lostSeeds(finding)].filter(Boolean).join("; ")}`,
    svg("rect", { x: x + 1, y: y + 1, width: width - 2, height: TILE_HEIGHT - 2, fill }),
    label(middle, y + 13, mean, { ...MIDDLE, ...BOLD }),
    diff.mean !== null && label(middle, y + 28, signed(diff.mean, decimals), small),
    label(middle, y + 41, verdict, { ...small, "font-style": isSettled ? "normal" : "italic" }),
  );
};

/** @type {(x: number, y: number, ends: string[]) => SVGElement[]} */
const colourKey = (x, y, ends) => [
  label(x, y, ends[0], { fill: GREY }),
  ...Array.from({ length: 11 }, (_, i) =>
    svg("rect", {
      x: x + textWidth(ends[0]) + 6 + i * 10,
      y: y - 5,
      width: 10,
      height: 10,
      fill: shade(1 - i / 5),
    }),
  ),
  label(x + textWidth(ends[0]) + 122, y, ends[1], { fill: GREY }),
];

/** @type {(view: View) => Drawing} */
export const heatMap = ({ metric, point }) => {
  const here = metric.findings.filter((each) => cellOf(each).point === point);
  const findings = here.filter((f) => !cellOf(f).isReference && f.reason !== "not_measured");
  if (content.against.byAxis && here.every((finding) => cellOf(finding).isReference)) {
    return { absent: "This grid point is the reference. Choose another at the top of the page." };
  }
  if (findings.length === 0) {
    return {
      absent: "No arm has this metric. Add `variants` or `arms` to the sweep file.",
    };
  }
  const cells = findings.map(cellOf);
  const variants = distinct(cells.map((cell) => cell.variant));
  const placements = distinct(cells.map(placementOf));
  const left = 20 + Math.min(200, widest(variants));
  const pitch = Math.max(76, Math.min(150, (FIGURE_WIDTH - left - 8) / placements.length));
  const top = 42;

  const differences = findings.flatMap(({ diff }) => diff.mean ?? []);
  const reach = extent([0, ...differences.map(Math.abs)])[1];
  const { share, note } = differenceScale(differences, [-reach, reach]);
  const sign = metric.sign || 1;
  /** @param {number | null} diff */
  const fillOf = (diff) =>
    diff === null ? "#dddddd" : shade(reach && (sign * (share(diff) - 0.5)) / (share(reach) - 0.5));

  const parts = variants.map((variant, row) =>
    label(left - 8, top + (row + 0.5) * TILE_HEIGHT, fitted(variant, 200), { ...END, fill: INK }),
  );
  for (const [column, placement] of placements.entries()) {
    const layers = cells.find((cell) => cell.placement === placement)?.layers ?? [];
    const [middle, width] = [left + (column + 0.5) * pitch, layerMapWidth(layers, pitch - 10)];
    parts.push(label(middle, 13, fitted(placement, pitch - 6), MIDDLE));
    parts.push(layerMap(middle - width / 2, 30, layers, width));
  }
  for (const finding of findings) {
    const x = left + placements.indexOf(placementOf(cellOf(finding))) * pitch;
    const y = top + variants.indexOf(cellOf(finding).variant) * TILE_HEIGHT;
    parts.push(
      tile(finding, x, y, pitch, fillOf(finding.reason === "diverged" ? null : finding.diff.mean)),
    );
  }
  const bottom = top + variants.length * TILE_HEIGHT;
  const base = here.find((finding) => isReferenceArm(cellOf(finding)));
  const baseText = base
    ? `; ${fitted(cellOf(base).name, 260)} ${fixed(base.value.mean, base.decimals)}`
    : "";
  const decimals = (base ?? findings[0]).decimals;
  const words = metric.sign ? ["better", "worse"] : ["higher", "lower"];
  const ends = [
    `${words[0]} ${signed(sign * reach, decimals)}`,
    `${signed(-sign * reach, decimals)} ${words[1]}`,
  ];
  parts.push(...colourKey(left, bottom + 16, ends));
  parts.push(label(left, bottom + 36, metric.name + baseText, { fill: GREY }));
  const keyWidth = Math.max(textWidth(ends.join("")) + 124, widest([metric.name + baseText]));
  return {
    node: canvas(left + Math.max(keyWidth, placements.length * pitch) + 8, bottom + 50, parts),
    caption:
      `Each cell's mean, its difference from ${content.against.name}, and the verdict. Colour is the ` +
      `difference${note}; ! marks diverged seeds and * missing ones. ${LAYER_MAP_KEY}` +
      lostSeedsNote(here),
  };
};
