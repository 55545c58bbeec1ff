// The opening figure, and part 1: what a pass is, and what it costs.
import { counted, whole } from "../../../../widgets/steppers/dom.js";
import { control, el, isCalm, live, lone, put, range, showValue, token, whenNear } from "./elements.js";

const TICK_MS = 190;
const [WEIGHT_CELLS, TRIP_MS] = [160, 1300];
const SPOILERS = [" banana", " purple", " swims", " under", " toast"];

/** The same answer twice, a pass at each tick. */
export async function lanes(figure, { tokens, passes }) {
  const [slider, play] = [control(figure, "pass"), figure.querySelector("button")];
  const guessed = passes.flatMap(([, kept], at) => [...range(kept).map(() => [at, "kept"]), [at, ""]]);
  const written = [tokens.map((_, at) => [at, ""]), guessed.slice(0, tokens.length)];
  const [texts, tallies] = [".text", "h4 output"].map((part) => figure.querySelectorAll(part));
  let timer = null;

  function draw() {
    const done = slider.valueAsNumber;
    written.forEach((lane, which) => {
      const needed = lane.at(-1)[0] + 1;
      put(texts[which], lane.map(([pass, kind], at) => token(tokens[at], pass < done ? kind : "unwritten")));
      tallies[which].textContent = done >= needed ? `done in ${counted(needed, "pass")}` : counted(done, "pass");
    });
    showValue(slider, done);
  }

  function setPlaying(wanted) {
    clearInterval(timer);
    timer = wanted ? setInterval(tick, TICK_MS) : null;
    play.textContent = wanted ? "Pause" : "Play";
    if (wanted && slider.value === slider.max) slider.value = 0;
    draw();
  }

  function tick() {
    slider.stepUp();
    if (slider.value === slider.max) setPlaying(false);
    draw();
  }

  play.addEventListener("click", () => setPlaying(!timer));
  slider.addEventListener("input", () => setPlaying(false));
  draw();
  await whenNear(figure, "0px");
  if (!isCalm()) setPlaying(true);
}

export async function weights(figure, { tokens }) {
  const part = (selector) => figure.querySelector(selector);
  const cells = range(WEIGHT_CELLS).map(() => el("i"));
  let [count, isReading] = [0, false];

  function draw() {
    put(part(".written"), tokens.map((word, at) => token(word, at < count ? "" : "unwritten")));
    put(part(".processor div"), count ? lone(tokens[count - 1]) : "idle");
    part("output").textContent = `${counted(count, "token")}, ${counted(count, "trip")} through the weights`;
  }

  async function write() {
    if (isReading) return;
    isReading = true;
    figure.classList.add("reading");
    put(part(".processor div"), "waiting…");
    const trip = isCalm() ? 0 : TRIP_MS;
    const flash = (cell, at) => cell.animate({ opacity: [1, 1, 0.3] }, { delay: (trip * at) / WEIGHT_CELLS, duration: 350 });
    await Promise.all(cells.map((cell, at) => flash(cell, at).finished));
    count = (count % tokens.length) + 1;
    isReading = false;
    figure.classList.remove("reading");
    draw();
  }

  put(part(".grid"), cells);
  part("button").addEventListener("click", write);
  draw();
  await whenNear(figure, "-30% 0px");
  if (!count) write();
}

export function bargain(figure, { passMs }) {
  const slider = control(figure, "tokens");
  const [lines, totals] = [".timeline", "h4 output"].map((part) => figure.querySelectorAll(part));
  live(figure, () => {
    const count = slider.valueAsNumber;
    const longest = Math.max(count * passMs[0], passMs[count - 1]);
    const span = (ms) => ({ style: `width:${(100 * ms) / longest}%` });
    const pass = (size) => el("div.weights", span(passMs[0]), range(size).map(() => el("i")));
    put(lines[0], range(count).map(() => pass(1)));
    put(lines[1], pass(count), el("div.extra", span(passMs[count - 1] - passMs[0])));
    totals[0].textContent = `${whole(count * passMs[0])} ms`;
    totals[1].textContent = `${whole(passMs[count - 1])} ms`;
    showValue(slider, count);
  });
}

export function check(figure, { tokens }) {
  const guesses = tokens.slice(0, -1);
  const spoilt = guesses.map((_, at) => at === 2);
  const buttons = guesses.map(() => el("button", { type: "button" }));
  const [verdicts, results] = [0, 1].map(() => tokens.map(() => el("div")));

  function draw() {
    const kept = [...spoilt, true].indexOf(true);
    buttons.forEach((button, at) => {
      put(button, lone(spoilt[at] ? SPOILERS[at] : guesses[at], at < kept ? "kept" : "thrown"));
      button.setAttribute("aria-pressed", spoilt[at]);
    });
    tokens.forEach((word, at) => {
      const verdict = at < kept ? el("b.kept", "yes") : at === kept ? el("b.thrown", "no") : "too late";
      put(verdicts[at], at < guesses.length && verdict);
      put(results[at], at <= kept && lone(word, at < kept ? "kept" : ""));
    });
    const outcome = `${counted(kept, "guess")} kept, and one token of the model's own: `;
    put(figure.querySelector(".said"), outcome, el("b", `${counted(kept + 1, "token")} from one pass.`));
  }

  buttons.forEach((button, at) => {
    button.addEventListener("click", () => {
      spoilt[at] = !spoilt[at];
      draw();
    });
  });
  const rows = [["The draft", [buttons, el("div")]], ["Does the model agree?", verdicts], ["What is written", results]];
  put(figure.querySelector(".checking"), rows.map(([heading, cells]) => [el("h4", heading), cells]));
  draw();
}
