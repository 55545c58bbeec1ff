// Starts each figure that templates/site/essay/ has put on the page.
import { el } from "./elements.js";
import { bets, curves, lengths, scale } from "./gains.js";
import { layouts } from "./layouts.js";
import { lookup } from "./lookup.js";
import { bargain, check, lanes, weights } from "./passes.js";
import { stepper } from "./stepper.js";

const VIEWS = { lanes, weights, bargain, check, stepper, lookup, layouts, scale, curves, lengths, bets };

document.querySelectorAll("figure[data-view]").forEach(async (figure) => {
  try {
    await VIEWS[figure.dataset.view](figure, JSON.parse(figure.querySelector("script").textContent));
  } catch (error) {
    figure.querySelector("h3").after(el("p.thrown", { role: "alert" }, `This browser could not draw the figure: ${error.message}`));
  }
});
