// A metric against context and against model size, and a ladder's differences against compute.

/** @import {Drawing} from "./chart.js" */
/** @import {Metric, View} from "./content.js" */
import { cellOf, content, metricNamed, shownAt } from "./content.js";
import { sentence, sheetTable } from "./tables.js";
import { apartFrom, DIFFERENCES, trendFigure, varies } from "./trends.js";

export const SIZE_AXES = ["preset", "hidden", "ffn", "layers", "heads", "kv_heads"].map(
  (key) => `model.${key}`,
);

/** The chosen metric if it fits, else a word perplexity, else any that fits. @type {(chosen: Metric, fits: (name: string) => boolean) => string | undefined} */
const perplexityName = (chosen, fits) => {
  const names = content.metrics.map(({ name }) => name.replace(/@\d+$/, ""));
  const words = names.filter((name) => name.endsWith(".word_perplexity"));
  return [chosen.name.replace(/@\d+$/, ""), ...words, ...names].find(fits);
};

/** @type {(view: View) => Drawing} */
export const perplexityByContext = ({ metric, point }) => {
  /** @param {string} name */
  const others = (name) => content.metrics.filter((each) => each.name.startsWith(`${name}@`));
  const name = perplexityName(metric, (each) => others(each).length > 0) ?? "";
  const shown = new Set(shownAt(point));
  const samples = [...others(name), metricNamed(name)].flatMap((each) => {
    const context = Number(each?.name.slice(name.length + 1));
    return (each?.findings ?? [])
      .filter((finding) => shown.has(cellOf(finding)))
      .map((finding) => ({
        x: context || (cellOf(finding).setting?.model.context ?? 1),
        xLabel: "context, tokens",
        finding,
        group: "",
        line: String(finding.cell),
      }));
  });
  return (
    trendFigure(samples, name) ?? {
      absent:
        "Add `eval: {tasks: [wikitext], contexts: [32, 64]}` to the sweep file, with contexts up " +
        "to the model's, and run it again. Trained runs are reused.",
    }
  );
};

/** @type {(view: View) => Drawing} */
export const metricBySize = ({ metric }) => {
  if (!varies(SIZE_AXES)) {
    return {
      absent:
        "Add an axis of size to the sweep file, such as `grid: {model.hidden: [64, 128]}` or " +
        "`grid: {model.preset: [70m, 160m]}`, and run it again.",
    };
  }
  const groupOf = apartFrom(SIZE_AXES);
  const samples = metric.findings.map((finding) => {
    const cell = cellOf(finding);
    const x = cell.runs[0]?.parameters ?? 1;
    return { x, xLabel: "parameters", finding, group: groupOf(cell), line: cell.name };
  });
  return (
    trendFigure(samples, metric.name) ?? { absent: "Fewer than two sizes have this metric so far." }
  );
};

/** @type {(view: View) => Drawing} */
export const differenceByCompute = ({ metric }) => {
  if (!metric.ladder) {
    return {
      absent: content.leftOut
        ? "No arm has all its rungs on this page. `ablate results --layout scale` has every trend."
        : "No arm is judged against a reference on its own rung. Name an arm with `--against`.",
    };
  }
  const { lines, table } = metric.ladder;
  const xLabel = `training FLOPs of ${content.against.byAxis ? "the reference" : content.against.name}`;
  const samples = lines.flatMap(({ point, rungs }, line) =>
    rungs.map(({ finding, flops }) => ({
      x: flops,
      xLabel,
      finding: metric.findings[finding],
      group: point,
      line: String(line),
    })),
  );
  const side = metric.sign
    ? ` ${metric.sign > 0 ? "Above" : "Below"} the dashed line, an arm is better.`
    : "";
  const remark = `${side} ${table.notes.map(sentence).join(" ")}`;
  const figure = trendFigure(samples, `difference in ${metric.name}`, {
    quantity: DIFFERENCES,
    remark,
    least: 1,
  });
  return figure
    ? { ...figure, below: sheetTable(table) }
    : { absent: "No rung has this metric for an arm and its reference yet." };
};
