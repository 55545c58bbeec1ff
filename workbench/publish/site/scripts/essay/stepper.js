// Part 2: a text, pass by pass. The drafts and their reasons come from the C library.
import { counted, percent } from "../../../../widgets/steppers/dom.js";
import { loadEngine } from "../engine.js";
import { Words } from "../words.js";
import { control, el, lone, put, range, shape, showValue, strip, token } from "./elements.js";

const [MOST_WORDS, MOST_CHARACTERS, MOST_FOLLOWERS] = [400, 10_000, 4];
let sharedEngine = null;

/** engine.js is the page's last script, so that the first figure need not wait for it. */
function engineWhenLoaded() {
  sharedEngine ??= new Promise((resolve) => addEventListener("DOMContentLoaded", resolve)).then(() =>
    loadEngine(globalThis.workbenchEngine.wasm),
  );
  return sharedEngine;
}

export async function stepper(figure, setup) {
  new Stepper(figure, setup, await engineWhenLoaded());
}

class Stepper {
  constructor(figure, setup, engine) {
    Object.assign(this, { figure, setup, engine });
    this.part = (selector) => figure.querySelector(selector);
    control(figure, "back").addEventListener("click", () => this.go(this.at - 1));
    control(figure, "step").addEventListener("click", () => this.go(this.at + 1));
    figure.addEventListener("input", ({ target }) => this.replay(target.name === "text"));
    this.part(".sheet").addEventListener("click", ({ target }) => {
      if (target.dataset.place) this.go(this.passAt(Number(target.dataset.place)));
    });
    this.replay(true);
    new ResizeObserver(() => this.drawArc()).observe(this.part(".sheet"));
  }

  typed() {
    const [words, { value }] = [new Words(), control(this.figure, "text")];
    const all = words.encode(value.slice(0, MOST_CHARACTERS));
    const ids = [...all.subarray(0, MOST_WORDS)];
    const isCut = all.length > MOST_WORDS || value.length > MOST_CHARACTERS;
    return { ids, words: ids.map((id) => words.known[id]), from: 1, isCut };
  }

  settings() {
    const [length, share] = ["length", "share"].map((name) => control(this.figure, name));
    const limits = structuredClone(this.setup.limits);
    if (length) showValue(length, length.value);
    if (share) showValue(share, `${share.value}%`);
    // Where the slider starts, the limits are llama.cpp's own.
    if (share && share.value !== share.defaultValue) for (const limit of limits.context) limit[1] = share.valueAsNumber;
    return { limits, length: length?.valueAsNumber ?? this.setup.length };
  }

  /** A new text opens at its first draft. Other changes stay at the same place. */
  replay(isNew) {
    const place = this.passes?.[this.at]?.start;
    this.text = this.setup.answer ?? this.typed();
    this.chosen = this.settings();
    this.passes = this.engine.passes(Int32Array.from(this.text.ids), this.text.from, this.chosen);
    // A right guess with no blank token about it is the easiest to follow.
    const isClear = ({ start, accepted }) => accepted && this.text.words.slice(start - 4, start + 1).every((word) => word.trim());
    const opening = this.passes.findIndex(this.setup.answer ? isClear : ({ draft }) => draft.length);
    this.go(isNew ? opening : this.passAt(place));
  }

  passAt(place) {
    return this.passes.findLastIndex(({ start }) => start <= place);
  }

  go(at) {
    this.at = Math.max(0, Math.min(at, this.passes.length - 1));
    control(this.figure, "back").setAttribute("aria-disabled", this.at === 0);
    control(this.figure, "step").setAttribute("aria-disabled", this.at >= this.passes.length - 1);
    const pass = this.passes[this.at];
    if (!pass) {
      for (const view of this.figure.querySelectorAll(".text, .reasons, .totals")) put(view);
      put(this.part("h3"), "Type a few words, and the drafter will start");
      this.part(".arc")?.remove();
      return;
    }
    this.match = this.matchFor(pass);
    this.drawText(pass);
    this.drawReasons(pass);
    this.drawTotals();
    this.drawArc();
  }

  /** The n-gram that gave the first guess, or else the longest that was seen before. */
  matchFor({ start, draft }) {
    const { ids } = this.text;
    const rows = this.engine.withDrafter("traced", this.chosen, (drafter) =>
      this.engine.trace(drafter, this.chosen.limits, Int32Array.from(ids.slice(0, start)), 1, 0),
    );
    const best = rows.find((row) => row.is_best && (!draft.length || (row.enough_total && row.enough_share)));
    if (!best) return null;
    const isAfterIt = (place) => place >= best.n && range(best.n).every((back) => ids[place - 1 - back] === ids[start - 1 - back]);
    const followers = rows.filter((row) => row.n === best.n && row.token !== null);
    return { ...best, places: range(start).filter(isAfterIt), followers: followers.sort((a, b) => b.count - a.count) };
  }

  drawText({ start }) {
    const { words, from } = this.text;
    const kinds = words.map((_, at) => (at > start ? "coming" : ""));
    for (const pass of this.passes.slice(0, this.at)) kinds.fill("kept", pass.start, pass.start + pass.accepted);
    const { n, places } = this.match ?? { n: 1, places: [] };
    for (const place of [...places, start]) kinds.fill("looked", place - n, place);
    for (const place of places) kinds[place] = "follower";
    kinds[start] = "next";
    this.tokens = words.map((word, at) => token(word, kinds[at]));
    for (const [at, one] of this.tokens.entries()) one.dataset.place = at;
    const [first, second] = this.figure.querySelectorAll(".text");
    put(first, second ? this.tokens.slice(0, from) : this.tokens);
    if (second) put(second, this.tokens.slice(from));
    else first.parentNode.scrollTop = this.tokens[start].offsetTop - 0.6 * first.parentNode.clientHeight;
  }

  /** From the latest follower that gave the guess, to the place that it is a guess for. */
  drawArc() {
    const [sheet, pass] = [this.part(".sheet"), this.passes[this.at]];
    this.part(".arc")?.remove();
    if (!pass?.draft.length) return;
    const origin = sheet.getBoundingClientRect();
    const source = this.match.places.findLast((place) => this.text.ids[place] === pass.draft[0]);
    const [[x1, y1, foot], [x2, y2]] = [source, pass.start].map((place) => {
      const [box] = this.tokens[place].getClientRects();
      return [box.x + box.width / 2 - origin.x, box.top - origin.y + sheet.scrollTop, box.bottom - origin.y + sheet.scrollTop];
    });
    const leaving = y2 > foot + 20 ? `M${x1} ${foot} C${x1} ${foot + 30} ${x2} ${y2 - 30}` : `M${x1} ${y1} C${x1} ${y1 - 30} ${x2} ${Math.min(y1, y2) - 30}`;
    const path = `${leaving} ${x2} ${y2 - 1} m-4 -7 l4 7 l4 -7`;
    sheet.append(shape("svg.arc", { "aria-hidden": true }, shape("path", { d: path })));
  }

  drawReasons({ start, draft, accepted }) {
    const { ids, words } = this.text;
    const spelt = (id, kind) => lone(words[ids.indexOf(id)], kind);
    const { match } = this;
    const tail = ids.slice(start - (match?.n ?? 1), start).map((id) => spelt(id, "looked"));
    const times = match && (["once", "twice"][match.total - 1] ?? `${match.total} times`);
    const listed = match?.followers.slice(0, MOST_FOLLOWERS).map(({ token: id, count }) => [" ", spelt(id, "follower"), match.total > 1 && `×${count}`]);
    const more = match?.followers.length > MOST_FOLLOWERS && " and others";
    const doubt = match?.enough_total ? `the best follower's share is only ${percent(match.count / match.total)}` : "once is too little to go on";
    const own = words[start + accepted];
    const rows = {
      "Look back": [tail, match ? [` came up ${times} before, followed by`, listed, more] : " has not come up before."],
      Guess: draft.length ? draft.map((id, at) => spelt(id, at < accepted ? "kept" : "thrown")) : match ? `None: ${doubt}.` : "None.",
      "The model": [
        draft.length > 0 && (accepted ? `keeps ${accepted} and ` : "disagrees, and "),
        own === undefined ? "is done" : ["writes ", lone(own)],
        accepted > 0 && own !== undefined && [": ", el("b", `${accepted + 1} tokens from one pass`)],
      ],
    };
    put(this.part(".reasons"), Object.entries(rows).map(([term, words]) => [el("dt", term), el("dd", words)]));
  }

  drawTotals() {
    const { passes, text } = this;
    const pairs = passes.map(({ draft, accepted }) => [draft.length, accepted]);
    const [drafted, kept] = [0, 1].map((which) => pairs.reduce((sum, pair) => sum + pair[which], 0));
    const tokens = text.ids.length - text.from;
    const which = text.isCut ? `the first ${counted(text.ids.length, "token")} of your text` : "this text";
    if (!this.setup.answer) put(this.part("h3"), `In ${which}, guessing saves ${tokens - passes.length} of ${counted(tokens, "pass")}`);
    const words = [el("b", counted(passes.length, "pass")), " in all, with ", el("span.kept", `${kept} kept`), " and ", el("span.thrown", `${drafted - kept} thrown away`)];
    if (this.part(".totals")) put(this.part(".totals"), strip(pairs, this.at), el("p", words));
  }
}
