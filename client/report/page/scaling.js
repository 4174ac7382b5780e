// Perplexity against context and against model size.

/** @import {Drawing, Panel} from "./chart.js" */
/** @import {Cell, Finding, Metric, View} from "./content.js" */
import { panelGrid, variantKeys } from "./chart.js";
import {
  cellOf,
  content,
  distinct,
  lostSeedsNote,
  metricNamed,
  placementsOf,
  referenceNote,
  shownAt,
  withPlacement,
} from "./content.js";
import { estimateMark, summaryScale } from "./costs.js";
import { pathThrough, svg } from "./dom.js";
import { strokeOf, styleOf } from "./marks.js";
import { logScale } from "./scales.js";

/** @typedef {{x: number, finding: Finding, group: string, line: string}} Sample A line never leaves its group. */

const SIZE_AXES = ["preset", "hidden", "ffn", "layers", "heads", "kv_heads"].map(
  (k) => `model.${k}`,
);

/** A panel for each group and placement, with its lines. @type {(samples: Sample[], xLabel: string, yLabel: string) => SVGElement} */
const trendPanels = (samples, xLabel, yLabel) => {
  const cells = samples.map(({ finding }) => cellOf(finding));
  const xs = distinct(samples.map(({ x }) => x)).sort((a, b) => a - b);
  const x = logScale(
    xs,
    distinct(xs.map((value) => (value < 1e4 ? value : +value.toPrecision(2)))),
  );
  /** @type {Panel[]} */
  const panels = distinct(samples.map(({ group }) => group)).flatMap((group) =>
    placementsOf(cells).map((placement) => {
      const inPanel = new Set(withPlacement(cells, placement));
      const shown = samples.filter((sample, i) => sample.group === group && inPanel.has(cells[i]));
      const lines = distinct(shown.map(({ line }) => line)).map((line) =>
        shown.filter((sample) => sample.line === line).sort((a, b) => a.x - b.x),
      );
      return {
        title: group ? `${placement}, ${group}` : placement,
        x,
        y: summaryScale(shown.map(({ finding }) => finding.value)),
        xLabel,
        yLabel,
        draw: (plane) =>
          lines.reverse().flatMap((points) => {
            const along = points.map(({ finding }) => cellOf(finding));
            const style = styleOf(along.find((cell) => !cell.isReference) ?? along[0]);
            const path = points.map((p) => [plane.x(p.x), plane.y(p.finding.value.mean ?? 0)]);
            return [
              svg("path", { d: pathThrough(path), ...strokeOf(style) }),
              ...points.map((p, i) => estimateMark(plane, p.x, p.finding, styleOf(along[i]))),
            ];
          }),
      };
    }),
  );
  return panelGrid(panels, variantKeys(cells));
};

/** @type {(samples: Sample[], xLabel: string, yLabel: string, remark?: string) => Drawing | undefined} */
const trendFigure = (samples, xLabel, yLabel, remark = "") => {
  const measured = samples.filter(({ finding }) => finding.value.mean !== null);
  if (distinct(measured.map(({ x }) => x)).length < 2) return undefined;
  return {
    node: trendPanels(measured, xLabel, yLabel),
    caption:
      `Means over seeds with 95% intervals; ! marks a diverged seed. Each panel has its own vertical axis.${remark}${referenceNote()}` +
      lostSeedsNote(samples.map(({ finding }) => finding)),
  };
};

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
      .map((f) => ({
        x: context || cellOf(f).setting.model.context,
        finding: f,
        group: "",
        line: String(f.cell),
      }));
  });
  return (
    trendFigure(samples, "context, tokens", name) ?? {
      absent:
        "Add `eval: {tasks: [wikitext], contexts: [32, 64]}` to the sweep file, with contexts up " +
        "to the model's, and run it again. Trained runs are reused.",
    }
  );
};

/** The cell's grid point without the axes of size. @param {Cell} cell */
const otherAxes = (cell) =>
  Object.entries(cell.axes)
    .filter(([axis]) => !SIZE_AXES.includes(axis))
    .map(([axis, value]) => `${axis}=${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join(" ");

/** @type {(view: View) => Drawing} */
export const perplexityBySize = ({ metric }) => {
  const name = perplexityName(metric, (each) => each.includes("perplexity")) ?? "val_loss";
  const findings = metricNamed(name)?.findings ?? [];
  const hasSizes =
    distinct(content.cells.map((c) => c.point)).length >
    distinct(content.cells.map(otherAxes)).length;
  const samples = findings.map((finding) => {
    const cell = cellOf(finding);
    return { x: cell.runs[0]?.parameters ?? 1, finding, group: otherAxes(cell), line: cell.name };
  });
  const remark =
    name === "val_loss" ? " Without eval.tasks, this is the log of validation perplexity." : "";
  return (
    trendFigure(hasSizes ? samples : [], "parameters", name, remark) ?? {
      absent:
        "Add an axis of size to the sweep file, such as `grid: {model.hidden: [64, 128]}` or " +
        "`grid: {model.preset: [70m, 160m]}`, and run it again.",
    }
  );
};
