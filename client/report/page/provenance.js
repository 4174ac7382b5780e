/** @import {Drawing} from "./chart.js" */
/** @import {Attempt, Cell, Run} from "./content.js" */
import { content, distinct, findingOf, metricNamed, nameOf, referenceOf } from "./content.js";
import { html } from "./dom.js";
import { numberEntry, table, textEntry, traceButton } from "./tables.js";

/** @param {Record<string, unknown>} fields */
const fieldsText = (fields) =>
  Object.entries(fields)
    .map(([name, value]) => `${name} ${value}`)
    .join(", ");

/** @param {Attempt} attempt */
const hardwareText = ({ hosts, device, model, ranks, threads }) =>
  `${model ?? device} on ${hosts} (${fieldsText({ ranks, threads })})`;

/** @param {Attempt} attempt */
const softwareText = ({ ablate, libtorch, kernels }) =>
  kernels ? `ablate ${ablate ?? "?"}, LibTorch ${libtorch ?? "?"}, ${kernels} kernels` : "";

/** @param {Record<string, string[]>} facts */
const factList = (facts) =>
  html(
    "dl",
    {},
    ...Object.entries(facts).flatMap(([name, values]) => {
      const lines = distinct(values.filter(Boolean)).map((value) => html("div", {}, value));
      return lines.length > 0 ? [html("dt", {}, name), html("dd", {}, ...lines)] : [];
    }),
  );

/** @param {Cell[]} cells */
function factsOf(cells) {
  const runs = cells.flatMap((cell) => cell.runs);
  const attempts = runs.flatMap((run) => run.attempts);
  const settings = cells.flatMap((cell) => cell.setting ?? []);
  const code = Object.fromEntries(runs.flatMap((run) => Object.entries(run.versions)));
  return {
    Model: settings.map(({ model }) => fieldsText(model)),
    Parameters: runs.map((run) => run.parameters.toLocaleString("en")),
    Recipe: settings.map(({ recipe }) => fieldsText(recipe)),
    Data: settings.map(({ probe, dataset }) => (probe ? fieldsText(probe) : dataset)),
    Versions: settings.map((each) => fieldsText({ numerics: each.numerics_version, ...code })),
    Software: attempts.map(softwareText),
    Hardware: attempts.map(hardwareText),
  };
}

/** @param {Run} run */
const attemptLines = (run) =>
  run.attempts.map((attempt) => {
    const parts = [attempt.started, hardwareText(attempt), softwareText(attempt)];
    const outcome = `${attempt.attempt}. ${attempt.kind}, ${attempt.outcome ?? "under way"}`;
    return html("div", {}, `${outcome}: ${parts.filter(Boolean).join("; ")}`);
  });

/** @type {(cell: Cell, metric: string) => HTMLElement[]} */
const runsOf = (cell, metric) => {
  const finding = findingOf(metricNamed(metric), cell);
  const rows = [...cell.runs, ...cell.trials].map((run) =>
    html(
      "tr",
      {},
      numberEntry(run.seed),
      textEntry(html("code", {}, run.id)),
      content.tuning && textEntry(run.tuned, cell.trials.includes(run) && " (trial)"),
      cell.searched && textEntry(run.placement && html("code", {}, run.placement)),
      textEntry(run.state),
      finding && numberEntry(finding.values[run.seed]?.toPrecision(7) ?? "–"),
      html("td", { class: "prose" }, ...attemptLines(run), run.message),
    ),
  );
  return [
    html("h3", {}, [nameOf(cell), cell.point].filter(Boolean).join(", ")),
    table(
      [
        ">seed",
        "run",
        ...(content.tuning ? [content.tuning.key] : []),
        ...(cell.searched ? ["trial of"] : []),
        "state",
        ...(finding ? [`>${metric}`] : []),
        "attempts",
      ],
      rows,
    ),
    factList({ ...factsOf([cell]), Evaluation: finding?.evaluation.split(",") ?? [] }),
  ];
};

/** Opens the runs behind a number, and those of its reference. @type {(cell: Cell, metric: string) => void} */
export const showProvenance = (cell, metric) => {
  const reference = referenceOf(cell) ?? cell;
  // Under skip, a reference with nothing to skip has the plain metric.
  const measured = findingOf(metricNamed(metric), reference)?.metric ?? metric;
  const dialog = /** @type {HTMLDialogElement} */ (
    html(
      "dialog",
      { closedby: "any" },
      html("form", { method: "dialog" }, html("button", {}, "Close")),
      ...runsOf(cell, metric),
      ...(reference === cell ? [] : runsOf(reference, measured)),
    )
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
};

/** @type {() => Drawing} */
export const provenanceSummary = () => {
  const rows = content.cells.map((cell, index) =>
    html(
      "tr",
      {},
      textEntry(traceButton(index, "val_loss", `${nameOf(cell)} ${cell.point}`)),
      html(
        "td",
        { class: "prose" },
        html("code", {}, [...cell.runs, ...cell.trials].map((run) => run.id).join(" ")),
      ),
    ),
  );
  const ids = html(
    "details",
    {},
    html("summary", {}, "Every run's id"),
    table(["cell", "runs"], rows),
  );
  return {
    node: html("div", {}, factList(factsOf(content.cells)), ids),
    caption: `Written by ablate ${content.version} on ${content.written}.`,
  };
};
