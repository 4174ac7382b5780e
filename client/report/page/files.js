/** @import {Drawing} from "./chart.js" */
import { content } from "./content.js";
import { html } from "./dom.js";

/** @type {() => Drawing} */
export const sweepFiles = () => {
  const { files, notes } = content.sources ?? { files: [], notes: [] };
  const shown = files.map(({ name, text }, i) =>
    html(
      "details",
      { open: i === 0 ? "" : undefined },
      html("summary", {}, name),
      html("pre", {}, text),
    ),
  );
  return { node: html("div", {}, ...shown), caption: notes.join(" ") };
};
