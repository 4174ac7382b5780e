/** @import {Drawing, Key, Panel, Plane} from "./chart.js" */
/** @import {View} from "./content.js" */
import { GUIDE, levelLine, panelGrid, variantKeys } from "./chart.js";
import {
  cellOf,
  content,
  distinct,
  findingOf,
  isEverywhere,
  isReferenceArm,
  lostSeedsNote,
  metricNamed,
  placementOf,
  placementsOf,
  referenceNote,
  shownAt,
} from "./content.js";
import { line } from "./dom.js";
import { GREY, hollow, styleOf } from "./marks.js";
import { AMOUNT, fittingScale } from "./scales.js";
import { estimateMark, valueScale } from "./trends.js";

const COSTS = [
  ["tokens_per_second", "Training speed", "tokens a second"],
  ["decode_tokens_per_second", "Decoding speed", "tokens a second"],
  ["cache_bytes", "Decoding cache", "bytes"],
];

const SHARED =
  "A run that shared a GPU has no speed; with one slot for each GPU (--slots), none shares.";

/** @type {(view: View) => Drawing} */
export const qualityAgainstCost = ({ metric, point }) => {
  const here = shownAt(point).flatMap((cell) => findingOf(metric, cell) ?? []);
  const findings = here.filter((finding) => finding.value.mean !== null);
  const cells = findings.map(cellOf);
  const placements = placementsOf(cells);
  const y = valueScale(findings);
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
        return [
          levelLine(plane, finding.value.mean ?? 0),
          line(plane.x(cost), plane.edges.top, plane.x(cost), plane.edges.bottom, GUIDE),
          estimateMark(plane, cost, finding, styleOf(cell)),
        ];
      });
    const x = fittingScale(
      dots.map(({ cost }) => cost),
      [],
      AMOUNT,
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
