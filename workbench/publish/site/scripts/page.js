// Starts a notebook's stepper that ../views.py has saved as a page of its own.
import { errorNote, fill } from "../../../widgets/steppers/dom.js";
import { DraftStepper } from "../../../widgets/steppers/draft_stepper.js";
import { whatIf } from "../../../widgets/what_if.js";
import { loadEngine } from "./engine.js";
import { playBack } from "./playback.js";
import { Walker } from "./walker.js";

const STARTERS = {
  async draft(element, setup) {
    const { wasm, ...rest } = globalThis.workbenchEngine;
    new DraftStepper(element, new Walker(await loadEngine(wasm), rest), setup);
  },
  "what-if": (element, { setup, chosen }) => whatIf(element, setup, chosen),
  recorded: playBack,
};

async function startView(element) {
  const name = element.dataset.view;
  delete element.dataset.view;
  try {
    await STARTERS[name](element, JSON.parse(element.nextElementSibling.textContent));
  } catch (error) {
    fill(element, errorNote(new Error(`This browser could not start this part: ${error.message}`)));
  }
}

document.querySelectorAll("[data-view]").forEach(startView);
