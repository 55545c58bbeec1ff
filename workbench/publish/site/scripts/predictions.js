// Reads the race's predictions, and says how each one fared.
import { div, number, tag } from "../../../widgets/steppers/dom.js";
import { median, sumOf } from "./race_results.js";

// A guessed percentage within this many points counts as right.
const NEAR_POINTS = 5;

/** What is typed into `field`, or null for nothing. Throws where a number is wanted and is not there. */
export function predictionIn(field) {
  const typed = field.value.trim();
  if (!typed || !("most" in field.dataset)) return typed || null;
  // A comma before three digits may be a thousands mark, so that is not read as a decimal point.
  const [, digits] = typed.match(/^(\d*\.?\d+|\d+,\d{1,2}|0,\d+) *[%x×]?$/i) ?? [];
  const value = Number(digits?.replace(",", "."));
  const most = Number(field.dataset.most || Infinity);
  if (value <= most) return value;
  const wanted = most < Infinity ? `a number from 0 to ${most}` : "one number, such as 1.5";
  throw new Error(`Your prediction “${typed.slice(0, 20)}” must be ${wanted}.`);
}

const outcome = (kind, verdict, words) => div(`outcome ${kind}`, tag("b", "", verdict), " ", words);

/** `rows` are the race's with a static cache, and `stages` the published ones in order. */
export function stageOutcome(guess, rows, stages) {
  const times = (stage) => rows.filter((row) => row.stage === stage).map((row) => row.us_per_drafted);
  const changes = stages.slice(1).map((stage, at) => {
    const [before, after] = [stages[at], stage].map(times);
    return { stage, gain: median(before) / median(after), rounds: before.map((time, round) => time / after[round]) };
  });
  const [best] = [...changes].sort((a, b) => b.gain - a.gain);
  const own = changes.find(({ stage }) => stage === guess);
  const found = `${best.stage} gained most: it is ${number(best.gain, 2)} times as fast as the stage before it.`;
  if (!own) return outcome("", "You chose no stage.", found);
  if (own === best) return outcome("hit", "You were right.", found);
  const wins = own.rounds.filter((gain, round) => gain > best.rounds[round]).length;
  const yours = `Your choice, ${guess}, gave ${number(own.gain, 2)}.`;
  if (wins > 1) return outcome("", "Too close to call.", `${found} ${yours} It was ahead in ${wins} of the rounds.`);
  return outcome("miss", "Not this time.", `${found} ${yours}`);
}

export function lookupOutcome(guess, rows) {
  const share = (column) => (100 * sumOf(rows, (row) => (row.followers === 1 ? row[column] : 0))) / sumOf(rows, (row) => row[column]);
  const found = `${number(share("lookups"), 2)}% of the lookups find a single follower, although ${number(share("ngrams"), 2)}% of the 2-grams have one.`;
  if (guess === null) return outcome("", "You gave no percentage.", found);
  const off = guess - Math.round(share("lookups"));
  if (Math.abs(off) <= NEAR_POINTS) return outcome("hit", `Your ${guess}% was right, to within ${NEAR_POINTS} points.`, found);
  return outcome("miss", `Your ${guess}% was too ${off > 0 ? "high" : "low"}.`, found);
}
