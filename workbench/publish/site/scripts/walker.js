// Answers the draft stepper from WebAssembly, as drafting/walk.py does from the native library.
import { whole } from "../../../widgets/steppers/dom.js";
import { Words } from "./words.js";

export class Walker {
  words = new Words();

  constructor(engine, { corpus, mostTokens, mostCharacters }) {
    Object.assign(this, { engine, mostTokens, mostCharacters });
    if (corpus) engine.buildStatic(this.words.encode(corpus), ["constmap"]);
    this.corpusWords = this.words.known.length;
  }

  walk(settings) {
    const { engine, words, mostCharacters } = this;
    if (settings.earlier.length > mostCharacters) {
      throw new Error(`The earlier text may have up to ${whole(mostCharacters)} characters.`);
    }
    words.forgetFrom(this.corpusWords);
    const earlier = words.encode(settings.earlier);
    const all = words.encode(settings.text.slice(0, mostCharacters));
    const ids = all.slice(0, this.mostTokens);
    const dynamic = earlier.length > 1;
    if (dynamic) engine.buildDynamic(earlier, settings.limits);
    this.last = { ids, dynamic };
    const passes = engine.passes(ids, 1, { ...settings, dynamic });
    const spelt = words.spelt([...ids, ...passes.flatMap(({ draft }) => draft)]);
    const cut = all.length > ids.length || settings.text.length > mostCharacters;
    return { ids: [...ids], passes, spelt, dynamic, cut };
  }

  /** Of the text that was last walked. */
  trace(settings, start, guess) {
    const { ids, dynamic } = this.last;
    const most = Math.min(guess + 1, settings.length);
    const rows = this.engine.withDrafter("traced", { ...settings, dynamic }, (drafter) =>
      this.engine.trace(drafter, settings.limits, ids.subarray(0, start), most, guess),
    );
    return { rows, spelt: this.words.spelt(rows.map(({ token }) => token).filter((token) => token !== null)) };
  }
}
