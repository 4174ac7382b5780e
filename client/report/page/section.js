/** @import {Drawing} from "./chart.js" */
/** @import {View} from "./content.js" */
import { content } from "./content.js";
import { html, svg } from "./dom.js";

/**
 * @typedef {object} Section
 * @property {string} id
 * @property {string} title
 * @property {(view: View) => Drawing} draw
 * @property {(keyof View)[]} follows The choices that it depends on.
 */

/** Shows what is between backticks as code, so it is not for users' names. @param {string} text */
const withCode = (text) =>
  text.split("`").map((part, i) => (i % 2 ? html("code", {}, part) : part));

/** @type {(figure: SVGElement, name: string) => void} */
const saveSvg = (figure, name) => {
  const text = `<?xml version="1.0" encoding="UTF-8"?>\n${new XMLSerializer().serializeToString(figure)}\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  html("a", {
    href,
    download: `${name.replace(/[^\p{L}\p{N}_@-]+/gu, "_").slice(-120)}.svg`,
  }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
};

/** @type {(section: Section, view: View, controls: HTMLElement[]) => HTMLElement} */
export const drawSection = (section, view, controls) => {
  const header = html("header", {}, html("h2", {}, section.title), ...controls);
  const node = html("section", { id: section.id }, header);
  const drawing = section.draw(view);
  if ("absent" in drawing) {
    node.append(html("p", { class: "absent" }, ...withCode(drawing.absent)));
    return node;
  }
  const figure = drawing.node;
  const where = section.follows.includes("point") && view.point ? `At ${view.point}. ` : "";
  if (figure instanceof SVGElement) {
    // The file then says what it shows, and where it is from.
    const origin = `From sweep ${content.sweep}, by ablate ${content.version} on ${content.written}.`;
    figure.prepend(svg("desc", {}, `${section.title}. ${where}${drawing.caption} ${origin}`));
    const choices = section.follows.map((key) => (key === "metric" ? view.metric.name : view[key]));
    const name = [content.sweep, section.id, ...choices].filter(Boolean).join("-");
    const save = html("button", { class: "save" }, "Save as SVG");
    save.addEventListener("click", () => saveSvg(figure, name));
    header.append(save);
  }
  const caption = html("figcaption", {}, where, drawing.caption);
  const parts = [figure, drawing.below].map(
    (part) => part && html("div", { class: "scroll" }, part),
  );
  node.append(html("figure", {}, ...parts, caption));
  return node;
};
