// Steps through any text guess by guess. The drafts come from `source`, which is our C either way:
// in a notebook's kernel (drafting/walk.py), or as WebAssembly (publish/site/scripts/walker.js).
import { button, dim, div, errorNote, faint, fill, input, labelled, row, select, slider, tag } from "./dom.js";
import { limitOf, Narration } from "./narration.js";

const LIMITS = [...["context", "dynamic"].flatMap((cache) => [4, 3, 2, 1].map((n) => [cache, n])), ["static", 2]];
const LONGEST_DRAFT = 16;
const PLAY_MS = 1100;

export class DraftStepper {
  moments = [];
  at = 0;
  needs = { walk: true, afresh: true };

  /** `setup` is what `setup` in draft_stepper.py returns. `settings` are where the reader left off. */
  constructor(element, source, setup, settings = setup.settings) {
    Object.assign(this, { element, source, setup, settings: structuredClone(settings) });
    // The other controls are made too, and stay off the page.
    this.has = (control) => setup.settings.controls?.includes(control) ?? true;
    this.makeControls();
    this.layOut();
    this.update();
  }

  makeControls() {
    const edited = ({ inputType }) => {
      // The old place means nothing in a text that was pasted, or that begins differently.
      this.needs.afresh ||= inputType === "insertFromPaste" || this.text.value[0] !== this.settings.text[0];
      this.change({ text: this.text.value, earlier: this.earlier.value });
    };
    const box = (rows, label) => input({ rows, placeholder: label, "aria-label": label }, edited, "textarea");
    this.text = box(3, "Type or paste any text");
    this.earlier = box(1, "Optional: an earlier text, for the dynamic cache");
    this.static = input({ type: "checkbox" }, () => this.change({ static: this.static.checked }));
    this.static.disabled = !this.setup.settings.static;
    this.back = button("← Back", () => this.go(this.at - 1));
    this.forward = button("Step →", () => this.go(this.at + 1), "primary");
    this.play = button("Play", () => this.setPlaying(!this.playing));
    const place = { type: "range", "aria-label": "Place in the text", style: "flex:1 1 140px" };
    this.position = input(place, () => this.go(this.position.valueAsNumber));
    this.which = select(LIMITS.map(([cache, n]) => `${cache}, n = ${n}`), () => this.showLimits());
    this.least = slider("Seen at least", 1, 10, (value) => this.moveLimit(0, value));
    this.percent = slider("Share (%)", 0, 100, (value) => this.moveLimit(1, value));
    this.length = slider("Longest draft", 1, LONGEST_DRAFT, (length) => this.change({ length }));
    this.showTexts();
    this.showLimits();
  }

  layOut() {
    [this.message, this.story, this.reasons] = [div(""), div(""), div("")];
    this.bench = div("", { "aria-live": "polite" });
    const caches = this.has("caches");
    const examples = Object.entries(this.setup.examples)
      .filter(([, [, earlier]]) => caches || !earlier)
      .map(([name]) => button(name, () => this.loadExample(name)));
    const controls = [
      this.has("length") && this.length.element,
      caches && [labelled("Limits for", this.which), this.least.element],
      (caches || this.has("share")) && this.percent.element,
      caches && [tag("label", "field", this.static, "Static cache"), button("Reset limits", () => this.reset())],
    ];
    const page = div(
      "page scripted draft-stepper",
      this.has("text") && [row(faint("Type below, or try"), examples), this.text],
      [caches && this.earlier, this.message, this.story],
      row(this.back, this.forward, caches && [button("Next draft", () => this.nextDraft()), this.play, this.position]),
      this.bench,
      row(controls),
      caches && this.reasons,
    );
    page.addEventListener("click", ({ target }) => this.pick(target.closest("[data-pick]")?.dataset.pick));
    fill(this.element, page);
  }

  showTexts() {
    this.text.value = this.settings.text;
    this.earlier.value = this.settings.earlier;
    this.static.checked = this.settings.static;
  }

  showLimits() {
    const [least, share] = limitOf(this.settings.limits, ...LIMITS[this.which.selectedIndex]);
    this.least.set(least);
    this.percent.set(share);
    this.length.set(this.settings.length);
  }

  chooseLimit(cache, n) {
    this.which.selectedIndex = LIMITS.findIndex((limit) => limit[0] === cache && limit[1] === n);
    this.showLimits();
  }

  moveLimit(place, value) {
    const { limits } = this.settings;
    const moved = this.has("caches") ? [limitOf(limits, ...LIMITS[this.which.selectedIndex])] : limits.context;
    for (const limit of moved) limit[place] = value;
    this.change({});
  }

  reset() {
    const { limits, length } = structuredClone(this.setup.usual);
    this.change({ limits, length });
    this.showLimits();
  }

  loadExample(name) {
    const [text, earlier] = this.setup.examples[name];
    this.needs.afresh = true;
    this.change({ text, earlier });
    this.showTexts();
  }

  change(settings) {
    Object.assign(this.settings, settings);
    this.needs.walk = true;
    this.update();
  }

  go(at) {
    this.at = Math.max(0, Math.min(at, this.moments.length - 1));
    this.update();
  }

  setPlaying(wanted) {
    clearInterval(this.playing);
    const advance = () => (this.at + 1 < this.moments.length ? this.go(this.at + 1) : this.setPlaying(false));
    this.playing = wanted && setInterval(advance, PLAY_MS);
    this.play.textContent = wanted ? "Pause" : "Play";
    if (wanted) this.go(this.at + 1 < this.moments.length ? this.at + 1 : 0);
  }

  nextDraft() {
    const next = this.moments.findIndex(({ step, guess }, at) => at > this.at && step.draft.length && !guess);
    this.go(next < 0 ? this.moments.length : next);
  }

  lastBefore(token, guess) {
    const reached = ({ step, guess: own }) => step.start < token || (step.start === token && own <= guess);
    return Math.max(this.moments.findLastIndex(reached), 0);
  }

  pick(picked = "") {
    const [kind, first, second] = picked.split(" ");
    if (kind === "limit") this.chooseLimit(first, Number(second));
    if (kind !== "token") return;
    const { start } = this.moments[this.lastBefore(Number(first), 0)].step;
    this.go(this.lastBefore(start, Math.max(first - start, 0)));
  }

  /** One question to the source at a time. Whatever changes meanwhile is caught up with after it. */
  async update() {
    this.stale = true;
    if (this.updating) return;
    this.updating = true;
    while (this.stale) {
      const { walk, afresh } = this.needs;
      const settings = structuredClone(this.settings);
      this.stale = false;
      this.needs = {};
      try {
        if (walk) await this.replay(settings, afresh);
        await this.draw(settings, afresh);
        fill(this.message);
      } catch (error) {
        this.needs.walk = true;
        for (const view of [this.story, this.bench, this.reasons]) fill(view);
        fill(this.message, errorNote(error));
      }
    }
    this.updating = false;
  }

  /** Plays the text again, and stays at the same place in it unless `afresh`. */
  async replay(settings, afresh) {
    this.walk = await this.source.walk(settings);
    const old = !afresh && this.moments[this.at];
    this.moments = this.walk.passes.flatMap((step, at) =>
      Array.from({ length: step.draft.length + 1 }, (_, guess) => ({ number: at + 1, step, guess })),
    );
    if (!this.moments.length) throw new Error("Type a few words: the drafter needs some text to go on.");
    this.at = old
      ? this.lastBefore(old.step.start, old.guess)
      : Math.max(this.moments.findIndex(({ step }) => step.accepted), 0);
  }

  async draw(settings, afresh) {
    const moment = this.moments[this.at];
    this.position.max = this.moments.length - 1;
    this.position.value = this.at;
    dim(this.back, this.at === 0);
    dim(this.forward, this.at === this.moments.length - 1);
    const trace = await this.source.trace(settings, moment.step.start, moment.guess);
    const told = new Narration(settings, this.walk, moment, trace);
    fill(this.story, told.text());
    fill(this.bench, told.bench());
    fill(this.reasons, told.reasons());
    const [last] = told.attempts.at(-1) ?? [];
    if (afresh && last && this.has("caches")) this.chooseLimit(last.cache, last.n);
  }
}
