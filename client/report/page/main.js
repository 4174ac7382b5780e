/** @import {View} from "./content.js" */
/** @import {Section} from "./section.js" */
import { cellsAt, content, distinct, metricNamed, placementsOf } from "./content.js";
import { qualityAgainstCost } from "./costs.js";
import { html } from "./dom.js";
import { sweepFiles } from "./files.js";
import { forestPlot } from "./forest.js";
import { heatMap } from "./heat_map.js";
import { indicatorsByLayer, radarPlots, scoreDistributions } from "./indicators.js";
import { lossCurves, validationCurves } from "./loss_curves.js";
import { accuracyByDifficulty, accuracyByState } from "./probes.js";
import { provenanceSummary, showProvenance } from "./provenance.js";
import { differenceByCompute, metricBySize, perplexityByContext } from "./scaling.js";
import { layerContributions, qualityByStandardLayers } from "./search.js";
import { drawSection } from "./section.js";
import { isSkipRow, paperTable, verdictTable } from "./tables.js";
import { tuningCurves } from "./tuning.js";

/** @type {(id: string, title: string, draw: Section["draw"], ...follows: Section["follows"]) => Section} */
const part = (id, title, draw, ...follows) => ({ id, title, draw, follows });

/** @type {(applies: unknown, ...sections: Section[]) => Section[]} */
const only = (applies, ...sections) => (applies ? sections : []);

const SECTIONS = [
  part("verdicts", "Verdicts", verdictTable, "metric"),
  part("forest", `Differences from ${content.against.name}`, forestPlot, "metric"),
  ...only(
    content.probe,
    part("difficulty", "Accuracy against difficulty", accuracyByDifficulty, "metric"),
    part("state", "Accuracy against the decoding state", accuracyByState, "metric"),
  ),
  ...only(
    content.hasLadder,
    part("ladder", "Differences against compute", differenceByCompute, "metric"),
  ),
  ...only(
    content.search,
    part("layers", "What each layer contributes", layerContributions, "point"),
    part(
      "search",
      "Quality against the number of standard layers",
      qualityByStandardLayers,
      "point",
    ),
  ),
  part("heat-map", "Variant by placement", heatMap, "metric", "point"),
  part("tasks", "Uniform and hybrid variants by task", paperTable, "skip"),
  part(
    "tuning",
    `${content.probe ? "Accuracy" : "Loss"} against the tuned value`,
    tuningCurves,
    "point",
  ),
  part("loss", "Loss curves", lossCurves, "point"),
  part("validation", "Validation curves", validationCurves, "point"),
  part("cost", "Quality against speed and cache size", qualityAgainstCost, "metric", "point"),
  part("size", "Quality against model size", metricBySize, "metric"),
  ...only(
    !content.probe,
    part("context", "Perplexity against context", perplexityByContext, "metric", "point"),
    part("indicators", "Attention indicators by layer", indicatorsByLayer, "point", "placement"),
    part("radar", "Attention profiles", radarPlots, "point", "placement", "layer"),
    part("scores", "Score distributions", scoreDistributions, "point", "placement"),
  ),
  ...only(content.sources, part("source", "The sweep's file and its variants' code", sweepFiles)),
  part("provenance", "Provenance", provenanceSummary),
];

/** @type {View} */
const chosen = {
  metric: content.metrics[0],
  point: (content.cells.find((cell) => !cell.isReference) ?? content.cells[0])?.point ?? "",
  placement: "",
  layer: "",
  skip: "hidden",
};

/** @type {Record<keyof View, () => string[]>} */
const OPTIONS = {
  metric: () => content.metrics.map(({ name }) => name),
  point: () => distinct(content.cells.map(({ point }) => point)),
  placement: () => placementsOf(cellsAt(chosen.point)),
  layer: () =>
    distinct(cellsAt(chosen.point).flatMap(({ layers }) => layers.map((_, i) => String(i + 1)))),
  skip: () => (content.paper.rows.some(isSkipRow) ? ["hidden", "shown"] : ["hidden"]),
};

/** @type {Partial<Record<keyof View, string>>} */
const MENU_LABELS = { point: "grid point", skip: "skip rows" };

/** A menu, unless there is nothing to choose. @type {(key: keyof View, owner: string) => HTMLElement[]} */
const menu = (key, owner) => {
  const options = OPTIONS[key]();
  if (options.length < 2) return [];
  const select = /** @type {HTMLSelectElement} */ (
    html("select", { id: `${owner}-${key}` }, ...options.map((text) => html("option", {}, text)))
  );
  select.selectedIndex = options.indexOf(key === "metric" ? chosen.metric.name : chosen[key]);
  select.addEventListener("change", () => {
    const choice = options[select.selectedIndex];
    if (key === "metric") chosen.metric = metricNamed(choice) ?? chosen.metric;
    else chosen[key] = choice;
    redraw(SECTIONS.filter(({ follows }) => follows.includes(key)));
    document.getElementById(select.id)?.focus({ preventScroll: true });
  });
  return [html("label", {}, MENU_LABELS[key] ?? key, select)];
};

/** @param {Section[]} sections */
function redraw(sections) {
  /** @type {("placement" | "layer" | "skip")[]} */
  const local = ["placement", "layer", "skip"];
  for (const key of local) {
    if (!OPTIONS[key]().includes(chosen[key])) chosen[key] = OPTIONS[key]()[0];
  }
  for (const section of sections) {
    const menus = local.flatMap((key) =>
      section.follows.includes(key) ? menu(key, section.id) : [],
    );
    document.getElementById(section.id)?.replaceWith(drawSection(section, chosen, menus));
  }
}

function overview() {
  // Two arms may share a run.
  const runs = content.cells.flatMap((cell) => [...cell.runs, ...cell.trials]);
  const states = [...new Map(runs.map(({ id, state }) => [id, state])).values()];
  const counts = distinct(states).map(
    (state) => `${states.filter((s) => s === state).length} ${state}`,
  );
  return `${content.leftOut ? "Cells shown" : "Cells"}: ${content.cells.length}. Runs: ${counts.join(", ")}. Click a number or a mark for the runs, versions and hardware behind it.`;
}

document.title = `${content.sweep} · ablate`;
const links = SECTIONS.map(({ id }) => html("a", { href: `#${id}` }, id.replace("-", " ")));
document.body.append(
  html("h1", {}, content.sweep),
  html("p", { class: "overview" }, overview()),
  ...(content.leftOut ? [html("p", { class: "omitted" }, content.leftOut)] : []),
  html("nav", {}, ...menu("metric", "page"), ...menu("point", "page"), html("div", {}, ...links)),
  html("main", {}, ...SECTIONS.map(({ id }) => html("section", { id }))),
);
redraw(SECTIONS);

document.body.addEventListener("click", ({ target }) => {
  const mark = target instanceof Element ? target.closest("[data-cell]") : null;
  if (!mark) return;
  const cell = content.cells[Number(mark.getAttribute("data-cell"))];
  showProvenance(cell, mark.getAttribute("data-metric") ?? "");
});
