// One moment of a walk through a text, in tokens, words and a table of reasons.
import { chip, withCharacters } from "./chips.js";
import { badge, counted, div, faint, scrolling, span, tag, whole } from "./dom.js";

const PAGE_TOKENS = 150;
const TAIL_TOKENS = 5;
const SHOWN_CANDIDATES = 3;
const HEADINGS = ["cache", "n", "looked up", "followers: count × weight = score", "seen", "best's share"];
const SOURCES = { context: "this text so far", dynamic: "earlier texts", static: "the corpus" };

const bold = (...content) => tag("b", "", ...content);
const scoreOf = (row) => row.count * row.weight;
const isDrafted = (row) => row.is_best && row.enough_total && row.enough_share;
const reasonCells = (values) => values.map((value) => tag("td", "reason", value));
const limitTest = (passed, value, limit) =>
  span("unbroken", tag("b", passed ? "passed" : "failed", passed ? "✓" : "✗"), ` ${value} ${passed ? "≥" : "<"} ${limit}`);

export const limitOf = (limits, cache, n) => limits[cache][cache === "static" ? 0 : n - 1];

export class Narration {
  /** `trace` has a row for each follower that the C scored for this guess. */
  constructor(settings, walk, moment, trace) {
    Object.assign(this, { settings, walk, moment, step: moment.step });
    this.spelt = { ...walk.spelt, ...trace.spelt };
    this.checked = moment.guess === this.step.draft.length;
    this.hasCaches = settings.controls?.includes("caches") ?? true;
    const attempts = {};
    for (const row of trace.rows) {
      attempts[row.cache + row.n] ??= [];
      attempts[row.cache + row.n].push(row);
    }
    // One list for each cache and n that was tried, with its best follower first.
    this.attempts = Object.values(attempts).map((rows) =>
      rows.sort((a, b) => b.is_best - a.is_best || scoreOf(b) - scoreOf(a) || a.token - b.token),
    );
  }

  chip(token, kind) {
    return chip(this.spelt[token], kind);
  }

  chips(tokens, kind) {
    return withCharacters(tokens.map((token) => this.spelt[token]), tokens.map((token) => this.chip(token, kind)));
  }

  key(n) {
    const known = [...this.walk.ids.slice(0, this.step.start), ...this.step.draft.slice(0, this.moment.guess)];
    return this.chips(known.slice(-n), "context");
  }

  /** The page of the text that the moment is on. A click on a token goes there. */
  text() {
    const { step, walk } = this;
    const written = step.start + (this.checked ? step.accepted + 1 : 0);
    const free = new Set(walk.passes.flatMap((p) => Array.from({ length: p.accepted }, (_, at) => p.start + at)));
    const first = step.start - (step.start % PAGE_TOKENS);
    const page = walk.ids.slice(first, first + PAGE_TOKENS + this.settings.length).map((id) => this.spelt[id]);
    const pieces = page.map((bytes, offset) => {
      const at = first + offset;
      const kind = at >= written ? "faded" : free.has(at) ? "accepted" : "plain";
      const endsLine = bytes.endsWith("\n");
      return [
        at === step.start && span("caret"),
        bytes.includes("\n") && !endsLine && tag("br", ""),
        span("clickable", { "data-pick": `token ${at}` }, chip(bytes, kind)),
        endsLine && tag("br", ""),
      ];
    });
    const more = first + page.length < walk.ids.length;
    const text = div("text spaced", first > 0 && faint("… "), withCharacters(page, pieces), more && faint(" …"));
    return [text, this.totals()];
  }

  totals() {
    const { passes, ids, cut } = this.walk;
    const sum = (of) => passes.reduce((total, step) => total + of(step), 0);
    return div(
      "totals",
      badge("measured", "counted", "the whole text:"),
      bold(`${counted(ids.length - 1, "new token")} in ${counted(passes.length, "pass")}`),
      `, with ${whole(sum((p) => p.accepted))} of ${counted(sum((p) => p.draft.length), "guess")} accepted.`,
      cut && ` Only its first ${whole(ids.length)} tokens are played.`,
    );
  }

  /** The draft, above what the model says, above what that means. */
  bench() {
    const { step, moment, checked } = this;
    const real = this.walk.ids.slice(step.start, step.start + step.accepted + 1);
    const shown = step.draft.slice(0, moment.guess + 1);
    const kindAt = (at, wrong) => (at < step.accepted ? "accepted" : wrong);
    const guesses = shown.map((token, at) => this.chip(token, checked ? kindAt(at, "rejected") : "drafted"));
    const said = checked ? real.map((token, at) => this.chip(token, kindAt(at, "plain"))) : shown.map(() => faint("?"));
    if (!guesses.length) guesses.push(faint("nothing"));
    const pair = (look, above, below) => div(look, div("draft", above), div("model", below));
    const columns = Array.from({ length: Math.max(guesses.length, said.length) }, (_, at) =>
      pair("turn", guesses[at], said[at]),
    );
    const guessed = columns.map((_, at) => this.spelt[shown[at] ?? real[at]]);
    const known = this.chips(this.walk.ids.slice(0, step.start).slice(-TAIL_TOKENS));
    return div(
      "bench",
      bold(`Pass ${moment.number}, ${checked ? "the model's turn" : `guess ${moment.guess + 1}`}`),
      div("turns", pair("speakers faint", "Drafter", "Model"), pair("turn", known), withCharacters(guessed, columns)),
      div("steady", checked ? this.verdict(real) : this.reason()),
    );
  }

  verdict(real) {
    const { draft, accepted } = this.step;
    if (!draft.length) return `Nothing is drafted: ${this.whyNot()}. The model writes one token.`;
    const own = this.chip(real.at(-1));
    const agreed = accepted ? `agrees with ${counted(accepted, "guess")}, and then ` : "";
    let outcome = [`The model ${agreed}writes `, own, " instead. The rest is thrown away. "];
    if (real.length === accepted) outcome = "The model agrees up to the end of the text. ";
    else if (accepted === draft.length) outcome = ["The model agrees with the whole draft, and adds ", own, " itself. "];
    return [outcome, bold(`${counted(real.length, "token")} from one pass.`)];
  }

  whyNot() {
    const { length } = this.settings;
    if (this.moment.guess === length) return `it has reached its longest, ${counted(length, "token")}`;
    if (!this.attempts.length) return "the drafter needs two tokens to go on";
    if (this.attempts.every(([best]) => best.token === null)) return "nothing has come after these tokens before";
    if (!this.hasCaches) return "what came after these tokens was too rare, or too varied, to be sure of";
    return "followers are known, but the best of each list misses a limit";
  }

  reason() {
    const [best, ...others] = this.attempts.at(-1);
    const often = best.total === 1 ? "once" : `${whole(best.count)} of ${whole(best.total)} times`;
    let remark = "";
    if (others.some((row) => row.count > best.count)) {
      remark = " Another follower was more frequent, but the corpus favours this one.";
    } else if (others.some((row) => scoreOf(row) === scoreOf(best))) {
      remark = " It was a tie, which goes to the lowest token id.";
    }
    const seen = [`In ${SOURCES[best.cache]}, `, this.key(best.n), " was followed by ", this.chip(best.token, "drafted")];
    const guesser = this.hasCaches ? ["the ", bold(best.cache), " cache"] : "the drafter";
    return [seen, ` ${often}. So `, guesser, " guesses it.", remark];
  }

  /** Every cache and n that was tried. A click on a row picks its limits. */
  reasons() {
    const { guess } = this.moment;
    const stopped = `${guess ? "Why the draft stopped there" : "Why nothing was drafted"}: ${this.whyNot()}`;
    const title = div("heading", this.checked ? stopped : `How guess ${guess + 1} was found`);
    if (!this.attempts.length) return title;
    const rows = this.attempts.map((ranked) => this.row(ranked));
    return [title, scrolling(tag("table", "reasons", tag("tr", "faint", reasonCells(HEADINGS)), rows))];
  }

  row(ranked) {
    const [best] = ranked;
    const { cache, n } = best;
    if ((cache === "static" && !this.settings.static) || (cache === "dynamic" && !this.walk.dynamic)) {
      const first = this.attempts.find(([row]) => row.cache === cache) === ranked;
      const state = cache === "static" ? "switched off" : "empty: there is no earlier text";
      return first && tag("tr", "ruled", reasonCells([cache, ""]), tag("td", "reason faint", { colspan: 4 }, state));
    }
    let found = [faint("none"), "", ""];
    if (best.token !== null) {
      const [least, wanted] = limitOf(this.settings.limits, cache, n);
      // Rounded down, so that a share which just fails never reads as the limit itself.
      const share = Math.floor((100 * best.count) / best.total);
      found = [
        this.candidates(ranked),
        limitTest(best.enough_total, whole(best.total), least),
        limitTest(best.enough_share, `${share}%`, `${wanted}%`),
      ];
    }
    const picks = { "data-pick": `limit ${cache} ${n}`, title: "Click to move these limits" };
    const look = `ruled clickable ${isDrafted(best) ? "winner" : ""}`;
    return tag("tr", look, picks, reasonCells([cache, n, this.key(n), ...found]));
  }

  candidates(ranked) {
    const lines = ranked.slice(0, SHOWN_CANDIDATES).map((row) => {
      const sum = ` ${whole(row.count)} × ${whole(row.weight)} = ${whole(scoreOf(row))}`;
      return div("", this.chip(row.token, isDrafted(row) ? "drafted" : "plain"), row.is_best ? sum : faint(sum));
    });
    return [lines, ranked.length > lines.length && faint(`and ${whole(ranked.length - lines.length)} more`)];
  }
}
