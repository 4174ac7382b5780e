/** @import {Drawing, Key, Panel, Plane} from "./chart.js" */
/** @import {Finding, Summary, View} from "./content.js" */
/** @import {Style} from "./marks.js" */
import { panelGrid, variantKeys } from "./chart.js";
import {
  cellOf,
  content,
  distinct,
  findingOf,
  isEverywhere,
  isReferenceArm,
  lostSeedsNote,
  metricNamed,
  nameOf,
  placementOf,
  placementsOf,
  referenceNote,
  shownAt,
} from "./content.js";
import { label, line } from "./dom.js";
import { GREY, hollow, marker, styleOf, traceable } from "./marks.js";
import { fixed, intervalText } from "./numbers.js";
import { fittingScale } from "./scales.js";

const COSTS = [
  ["tokens_per_second", "Training speed", "tokens a second"],
  ["decode_tokens_per_second", "Decoding speed", "tokens a second"],
  ["cache_bytes", "Decoding cache", "bytes"],
];

const SHARED =
  "A run that shared a GPU has no speed; with one slot for each GPU (--slots), none shares.";

/** An axis for means and their intervals. @param {Summary[]} summaries */
export const summaryScale = (summaries) =>
  fittingScale(
    summaries.flatMap(({ mean }) => mean ?? []),
    summaries.flatMap(({ low, high }) => (low === null || high === null ? [] : [low, high])),
  );

/** A mean with its interval, and "!" if a seed diverged. @type {(plane: Plane, at: number, finding: Finding, style: Style) => SVGElement} */
export const estimateMark = ({ x, y }, at, finding, style) => {
  const { mean, low, high } = finding.value;
  const text = `${fixed(mean, finding.decimals)} ${intervalText(finding.value, finding.decimals)}`;
  const bar = { stroke: style.colour, "stroke-opacity": 0.6 };
  return traceable(
    cellOf(finding),
    finding.metric,
    `${nameOf(cellOf(finding))}: ${finding.metric} ${text}`,
    low !== null && high !== null && line(x(at), y(low), x(at), y(high), bar),
    mean !== null && marker(x(at), y(mean), style, 0.9),
    mean !== null &&
      finding.diverged > 0 &&
      label(x(at) + 6, y(mean) - 6, "!", { fill: style.colour }),
  );
};

/** @type {(view: View) => Drawing} */
export const qualityAgainstCost = ({ metric, point }) => {
  const here = shownAt(point).flatMap((cell) => findingOf(metric, cell) ?? []);
  const findings = here.filter((finding) => finding.value.mean !== null);
  const cells = findings.map(cellOf);
  const placements = placementsOf(cells);
  const y = summaryScale(findings.map((finding) => finding.value));
  /** @type {Panel[]} */
  const panels = COSTS.flatMap(([name, title, xLabel]) => {
    const dots = findings.flatMap((finding) => {
      const cost = findingOf(metricNamed(name), cellOf(finding))?.value.mean ?? null;
      return cost === null ? [] : [{ finding, cost }];
    });
    if (dots.length === 0) return [];
    /** @param {Plane} plane */
    const draw = (plane) =>
      dots.reverse().flatMap(({ finding, cost }) => {
        const cell = cellOf(finding);
        if (!isEverywhere(cell)) {
          const shape = placements.indexOf(placementOf(cell));
          const style = { ...styleOf(cell), shape: cell.isReference ? hollow(shape) : shape };
          return estimateMark(plane, cost, finding, style);
        }
        if (!isReferenceArm(cell)) return estimateMark(plane, cost, finding, styleOf(cell));
        const [across, up] = [plane.x(cost), plane.y(finding.value.mean ?? 0)];
        const guide = { stroke: GREY, "stroke-dasharray": "4 3" };
        return [
          line(0, up, 1000, up, guide),
          line(across, 0, across, 1000, guide),
          estimateMark(plane, cost, finding, styleOf(cell)),
        ];
      });
    const x = fittingScale(
      dots.map(({ cost }) => cost),
      [],
    );
    return [{ title, x, y, xLabel, yLabel: metric.name, draw }];
  });
  if (panels.length === 0) {
    return {
      absent: `No run has both this metric and a speed yet. Both come when a run ends. ${SHARED}`,
    };
  }
  /** @type {Key[]} */
  const keys = [
    ...variantKeys(cells).map((key) => ({ ...key, style: { ...key.style, shape: undefined } })),
    ...placements.map((text, shape) => ({
      text,
      style: { colour: GREY, shape },
      startsRow: shape === 0 && placements.length > 3,
    })),
  ];
  const attempts = cells.flatMap((cell) => cell.runs).flatMap((run) => run.attempts);
  const training = attempts.filter((attempt) => attempt.kind === "training");
  const machines = distinct(training.map((a) => `${a.device} ${a.model} ${a.ranks} ${a.threads}`));
  return {
    node: panelGrid(panels, keys),
    caption:
      `Means over seeds, with the 95% interval of ${metric.name} (${metric.meaning}). Colour is ` +
      "the variant or arm and shape the placement; ! marks a diverged seed. Speeds were measured beside whatever else was running. " +
      SHARED +
      (machines.length > 1
        ? " The runs had different hardware, so their speeds do not compare."
        : "") +
      (metric.name.includes("_skip")
        ? " Costs are those of the whole model, without skipping."
        : "") +
      referenceNote() +
      (content.against.byAxis ? " Its marks are hollow." : "") +
      lostSeedsNote(here),
  };
};
