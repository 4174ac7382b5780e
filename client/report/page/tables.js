/** @import {Drawing} from "./chart.js" */
/** @import {Finding, Sheet, View} from "./content.js" */
/** @import {Child} from "./dom.js" */
import { cellOf, content, lostSeeds, NAME_HEADING } from "./content.js";
import { html, svg } from "./dom.js";
import { LAYER_MAP_KEY, layerMap, layerMapWidth } from "./marks.js";
import { fixed, intervalText, pText, signed } from "./numbers.js";

/** A heading that starts with ">" is over numbers. @type {(headings: string[], rows: HTMLElement[]) => HTMLElement} */
export const table = (headings, rows) => {
  const heads = headings.map((text) =>
    html("th", { class: text.startsWith(">") ? "number" : undefined }, text.replace(/^>/, "")),
  );
  const body = html("tbody");
  for (const row of rows) body.append(row);
  return html("table", {}, html("thead", {}, html("tr", {}, ...heads)), body);
};

/** @type {(...children: Child[]) => HTMLElement} */
export const textEntry = (...children) => html("td", {}, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const numberEntry = (...children) => html("td", { class: "number" }, ...children);

/** @type {(cell: number, metric: string, ...children: Child[]) => HTMLElement} */
export const traceButton = (cell, metric, ...children) =>
  html("button", { class: "trace", "data-cell": cell, "data-metric": metric }, ...children);

/** @type {(point: string, columns: number) => HTMLElement} */
const pointRow = (point, columns) =>
  html("tr", { class: "block" }, html("th", { colspan: columns }, point));

/** @param {Sheet} sheet */
export const sheetTable = ({ columns, sections }) =>
  table(
    columns.map(({ heading, isNumber }) => (isNumber ? `>${heading}` : heading)),
    sections.flatMap(({ heading, rows }) => [
      ...(heading ? [pointRow(heading, columns.length)] : []),
      ...rows.map((row) =>
        html(
          "tr",
          {},
          ...row.map((text, i) => (columns[i].isNumber ? numberEntry : textEntry)(text)),
        ),
      ),
    ]),
  );

/** An arm's name keeps its spelling. @param {string} note */
export const sentence = (note) =>
  content.cells.some((cell) => note.startsWith(cell.variant))
    ? `${note}.`
    : `${note[0].toUpperCase()}${note.slice(1)}.`;

/**
 * @param {Finding} finding
 * @param {boolean} isRuled
 */
function verdictRow(finding, isRuled) {
  const { variant, placement, layers, parameterExcess, tuned } = cellOf(finding);
  const { value, diff, decimals } = finding;
  const width = layerMapWidth(layers, 96);
  /** @param {string} text */
  const aside = (text) => html("td", { class: "number aside" }, text);
  return html(
    "tr",
    {
      "data-cell": finding.cell,
      "data-metric": finding.metric,
      class: isRuled ? "block" : undefined,
    },
    textEntry(
      traceButton(finding.cell, finding.metric, variant),
      parameterExcess && html("span", { class: "excess" }, `${parameterExcess} parameters`),
    ),
    textEntry(placement),
    textEntry(
      svg(
        "svg",
        { width, height: 10, "aria-label": layers.join(", ") },
        layerMap(0, 5, layers, width),
      ),
    ),
    content.tuning && numberEntry(tuned),
    textEntry(
      String(value.n),
      lostSeeds(finding) && html("span", { class: "lost" }, lostSeeds(finding)),
    ),
    numberEntry(fixed(value.mean, decimals)),
    aside(value.n === 1 ? "one seed" : intervalText(value, decimals)),
    numberEntry(diff.mean !== null && signed(diff.mean, decimals)),
    aside(intervalText(diff, decimals, signed)),
    numberEntry(pText(finding.pAdjusted)),
    html("td", { class: `verdict ${finding.verdict}` }, finding.phrase),
  );
}

/** @type {(view: View) => Drawing} */
export const verdictTable = ({ metric }) => {
  const headings = [
    NAME_HEADING,
    "placement",
    "layers",
    ...(content.tuning ? [`>${content.tuning.key}`] : []),
    "seeds",
    ">mean",
    ">95% CI",
    ">difference",
    ">95% CI",
    ">adj. p",
    "verdict",
  ];
  const rows = metric.findings.flatMap((finding, i, all) => {
    const [cell, last] = [cellOf(finding), i > 0 ? cellOf(all[i - 1]) : undefined];
    const row = verdictRow(finding, last !== undefined && last.variant !== cell.variant);
    return cell.point && cell.point !== last?.point
      ? [pointRow(cell.point, headings.length), row]
      : [row];
  });
  return {
    node: table(headings, rows),
    caption: [
      `${metric.name}: ${metric.meaning}. Each cell is paired with ${content.against.name} at the same seed, ` +
        `and the p of its ${metric.test} has Holm's adjustment over ${content.leftOut ? "all cells of the sweep" : "this table"}.`,
      ...(content.leftOut && metric.allVerdicts ? [`Of those, ${metric.allVerdicts}.`] : []),
      ...metric.caveats.map(sentence),
      LAYER_MAP_KEY,
    ].join(" "),
  };
};

/** @param {{block: string}} row */
export const isSkipRow = ({ block }) => block.startsWith("skip ");

/** @type {(view: View) => Drawing} */
export const paperTable = ({ skip }) => {
  const { headings } = content.paper;
  const rows = content.paper.rows.filter((row) => skip === "shown" || !isSkipRow(row));
  const notes = content.paper.notes.filter((note) => skip === "shown" || !note.startsWith("skip:"));
  const lines = rows.flatMap((row, i) => {
    const isNewPoint = rows[i - 1]?.point !== row.point;
    const isNewBlock = isNewPoint || rows[i - 1].block !== row.block;
    const entries = row.entries.map((entry) => {
      if (!entry) return numberEntry();
      const { cell, metric, text, mark } = entry;
      return numberEntry(traceButton(cell, metric, text, html("sup", {}, mark)));
    });
    const names = [textEntry(isNewBlock && row.block), textEntry(row.label)];
    const shown = html("tr", { class: isNewBlock ? "block" : undefined }, ...names, ...entries);
    return isNewPoint && row.point ? [pointRow(row.point, headings.length + 2), shown] : [shown];
  });
  // The layer maps, which come last, are drawn in the other figures.
  const words = notes.slice(
    0,
    notes.findIndex((note) => note.startsWith("layers")),
  );
  return {
    node: table(["", NAME_HEADING, ...headings.map((heading) => `>${heading}`)], lines),
    caption:
      `Means over seeds, with accuracy in percent. ${words.join("; ")}. ` +
      "For a paper, print it with: ablate results --layout paper --format latex",
  };
};
