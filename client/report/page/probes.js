// A probe's accuracy against its difficulty, and against what a model keeps while it decodes.

/** @import {Drawing} from "./chart.js" */
/** @import {Metric, View} from "./content.js" */
import { cellOf, content, findingOf, listNote, metricNamed, nameOf } from "./content.js";
import { SIZE_AXES } from "./scaling.js";
import { apartFrom, SEEDS, trendFigure, varies } from "./trends.js";

const DIFFICULTIES = {
  "data.pairs": "pairs to recall",
  "data.tokens": "tokens to copy",
  "model.context": "length of an example",
  "data.vocabulary": "vocabulary",
};

/** Under skip if the chosen metric is that, and else the plain one. @param {Metric} chosen */
const accuracy = (chosen) =>
  chosen.name === `${content.probe}.acc_skip` ? chosen : metricNamed(`${content.probe}.acc`);

const NO_ACCURACY =
  "Too few runs have their accuracy. Write the report again once more have ended.";

/** @type {(view: View) => Drawing} */
export const accuracyByDifficulty = ({ metric }) => {
  const varied = Object.entries(DIFFICULTIES).filter(([axis]) => varies([axis]));
  if (varied.length === 0) {
    const key = content.probe === "mqar" ? "data.pairs" : "data.tokens";
    return {
      absent: `Add an axis of difficulty to the sweep file, such as \`grid: {${key}: [2, 4, 8]}\`, and run it again.`,
    };
  }
  const shown = accuracy(metric);
  const samples = varied.flatMap(([axis, words]) => {
    const groupOf = apartFrom([axis]);
    return (shown?.findings ?? []).map((finding) => {
      const cell = cellOf(finding);
      const x = Number(cell.axes[axis]);
      return { x, xLabel: words, finding, group: groupOf(cell), line: cell.name };
    });
  });
  return trendFigure(samples, shown?.name ?? "", { quantity: SEEDS }) ?? { absent: NO_ACCURACY };
};

/** @type {(view: View) => Drawing} */
export const accuracyByState = ({ metric }) => {
  const shown = accuracy(metric);
  const groupOf = apartFrom(SIZE_AXES);
  const sized = (shown?.findings ?? []).map((finding) => {
    const cell = cellOf(finding);
    return {
      finding,
      cell,
      bytes: findingOf(metricNamed("cache_bytes"), cell)?.value.mean ?? null,
    };
  });
  const samples = sized.flatMap(({ finding, cell, bytes }) =>
    bytes === null
      ? []
      : { x: bytes, xLabel: "state, bytes", finding, group: groupOf(cell), line: cell.arm },
  );
  const unsized = sized.filter(
    ({ finding, bytes }) => bytes === null && finding.value.mean !== null,
  );
  const remark =
    " The state is cache_bytes: what a model keeps to decode one example of full length. A line " +
    "joins an arm's sizes and options." +
    listNote("No size was measured for", [...new Set(unsized.map(({ cell }) => nameOf(cell)))]);
  return (
    trendFigure(samples, shown?.name ?? "", { quantity: SEEDS, remark, least: 1 }) ?? {
      absent: NO_ACCURACY,
    }
  );
};
