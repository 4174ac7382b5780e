/** @import {Drawing} from "./chart.js" */
/** @import {Finding, View} from "./content.js" */
import { BOLD, canvas, END, FIGURE_WIDTH, MIDDLE } from "./chart.js";
import { cellOf, content, lostSeeds, nameOf } from "./content.js";
import { fitted, label, line, svg, widest } from "./dom.js";
import {
  GREY,
  INK,
  LAYER_MAP_KEY,
  layerMap,
  layerMapWidth,
  MARGIN_BAND,
  marker,
  RULE,
  traceable,
  VERDICT_STYLES,
} from "./marks.js";
import { intervalText, signed, tickText } from "./numbers.js";
import { differenceScale } from "./scales.js";

const NUMBERS_HEADING = "difference [95% CI]";

/** @param {Finding} finding */
const differenceText = ({ diff, decimals }) =>
  `${signed(diff.mean, decimals)} ${intervalText(diff, decimals, signed)}`;

/** @param {Finding} finding */
const verdictText = (finding) =>
  lostSeeds(finding) ? `${finding.verdict} (${lostSeeds(finding)})` : finding.phrase;

/** Where the columns start, from what they hold. @param {Finding[]} findings */
function forestColumns(findings) {
  const cells = findings.map(cellOf);
  const placement = 20 + Math.min(170, widest(cells.map((cell) => cell.variant)));
  const map = placement + 12 + Math.min(110, widest(cells.map((cell) => cell.placement)));
  const mapWidth = cells.reduce((most, c) => Math.max(most, layerMapWidth(c.layers, 96)), 0);
  const left = map + mapWidth + 18;
  const numbers = Math.max(1.15 * widest([NUMBERS_HEADING]), widest(findings.map(differenceText)));
  const verdicts = widest(findings.map(verdictText));
  const right = Math.max(left + 300, FIGURE_WIDTH - numbers - verdicts - 44);
  const verdict = right + numbers + 32;
  return { placement, map, left, right, verdict, width: verdict + Math.max(verdicts, 44) + 12 };
}

/** @type {(finding: Finding, y: number, columns: ReturnType<typeof forestColumns>, x: (value: number) => number) => SVGElement} */
const forestRow = (finding, y, columns, x) => {
  const cell = cellOf(finding);
  const { mean, low, high } = finding.diff;
  const style = VERDICT_STYLES[finding.verdict] ?? { colour: GREY };
  const bar = { stroke: style.colour, "stroke-width": 1.8 };
  return traceable(
    cell,
    finding.metric,
    `${nameOf(cell)}: ${differenceText(finding)}`,
    label(8, y, fitted(cell.variant, 170)),
    label(columns.placement, y, fitted(cell.placement, 110)),
    layerMap(columns.map, y, cell.layers, layerMapWidth(cell.layers, 96)),
    low !== null && high !== null && line(x(low), y, x(high), y, bar),
    mean !== null && marker(x(mean), y, style, 0.85),
    label(columns.right + 16, y, differenceText(finding)),
    label(columns.verdict, y, verdictText(finding), { fill: style.colour }),
  );
};

/** @type {(view: View) => Drawing} */
export const forestPlot = ({ metric }) => {
  const findings = metric.findings.filter((finding) => VERDICT_STYLES[finding.verdict]);
  const centres = findings.flatMap(({ diff }) => diff.mean ?? []);
  if (centres.length === 0) {
    return {
      absent:
        "No arm has this metric at the same seed as its reference. Wait for the runs to end, " +
        "and leave `baseline: false` out of the sweep file.",
    };
  }
  const ends = findings.flatMap(({ diff }) => [diff.low ?? 0, diff.high ?? 0]);
  const scale = differenceScale(centres, [...ends, -metric.margin, metric.margin]);
  const columns = forestColumns(findings);
  const { left, right, width } = columns;
  /** @param {number} value */
  const x = (value) => left + scale.share(value) * (right - left);

  const top = 26;
  const pitch = findings.length > 20 ? 17 : 26;
  const rows = [];
  let bottom = top;
  for (const [i, finding] of findings.entries()) {
    const [cell, last] = [cellOf(finding), i > 0 ? cellOf(findings[i - 1]) : undefined];
    if (last && (last.variant !== cell.variant || last.point !== cell.point)) {
      rows.push(line(8, bottom + 2, width - 8, bottom + 2, { stroke: RULE }));
      bottom += 4;
    }
    if (cell.point && cell.point !== last?.point) {
      rows.push(label(8, bottom + 12, fitted(cell.point, width * 0.85), BOLD));
      bottom += 22;
    }
    rows.push(forestRow(finding, bottom + pitch / 2, columns, x));
    bottom += pitch;
  }

  const small = { "font-size": 11, fill: GREY };
  const sides = metric.sign > 0 ? ["worse", "better"] : ["better", "worse"];
  const margin = { x: x(-metric.margin), width: x(metric.margin) - x(-metric.margin) };
  const fork = Math.min(x(0), right - 44); // Clear of the next heading.
  const frame = [
    svg("rect", { ...margin, y: top, height: bottom - top, ...MARGIN_BAND }),
    ...scale.ticks.flatMap((tick) => [
      line(x(tick), top, x(tick), bottom + 4, { stroke: tick === 0 ? INK : RULE }),
      label(x(tick), bottom + 14, tickText(tick, scale.ticks), { ...small, ...MIDDLE }),
    ]),
    label(fork - 6, 13, metric.sign ? `← ${sides[0]}` : "", { ...small, ...END }),
    label(fork + 6, 13, metric.sign ? `${sides[1]} →` : "", small),
    label(right + 16, 13, NUMBERS_HEADING, BOLD),
    label(columns.verdict, 13, "verdict", BOLD),
    line(8, top - 1, width - 8, top - 1, { stroke: GREY }),
    line(left, bottom, right, bottom, { stroke: GREY }),
    label(
      (left + right) / 2,
      bottom + 32,
      fitted(
        `${metric.name} minus that of ${content.against.name}${scale.note}`,
        right - left + 200,
      ),
      MIDDLE,
    ),
  ];
  return {
    node: canvas(width, bottom + 46, [...frame, ...rows]),
    caption:
      `The mean difference from ${content.against.name} at the same seed, with its 95% interval. Verdicts ` +
      "are adjusted for the number of cells and intervals are not, so an interval can miss zero " +
      `and stay unresolved. ${metric.margin > 0 ? "The green band is the margin. " : ""}` +
      LAYER_MAP_KEY,
  };
};
