// What the race and the follower counts found, as bars.
import { chip } from "../../../widgets/steppers/chips.js";
import { badge, bar, counted, div, faint, number, percent, stageLabel, whole } from "../../../widgets/steppers/dom.js";

const BINS = [[1, 1], [2, 2], [3, 4], [5, 9], [10, 99], [100, Infinity]];
const IN_A_BROWSER = "measured in a browser";

export const sumOf = (rows, of) => rows.reduce((sum, row) => sum + of(row), 0);
const tiles = (values) => div("tiles", values.map(([amount, label]) => div("tile", div("amount", amount), faint(label))));
const barRow = (label, share, colour, words) => [div("unbroken", label), div("lane", bar(share, colour)), div("figures", words)];

export function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

function stageBars(rows, colours) {
  const timesOf = (stage) => rows.filter((row) => row.stage === stage).map((row) => row.us_per_drafted);
  const stages = Object.keys(colours);
  const medians = stages.map((stage) => median(timesOf(stage)));
  const slowest = Math.max(...medians.filter(Number.isFinite));
  const bars = stages.map((stage, at) => {
    const times = timesOf(stage);
    const range = times.length > 1 ? ` (${number(Math.min(...times))} to ${number(Math.max(...times))})` : "";
    const gain = medians[0] ? `${number(medians[0] / medians[at])}×` : "";
    const words = times.length > 0 && [div("bold", gain), div("", `${number(medians[at])} µs`, faint(range))];
    return barRow(stageLabel(stage, colours[stage]), medians[at] / slowest || 0, colours[stage], words);
  });
  return div("bars", bars);
}

export function raceResults(rows, { colours, staticMb }, clockMs) {
  const parts = [staticMb, 0].map((size) => rows.filter((row) => row.static_mb === size));
  const same = parts.every((part) => new Set(part.map((row) => `${row.drafted} ${row.accepted}`)).size <= 1);
  const notes = rows.length > 0 && [
    badge("measured", IN_A_BROWSER, "Time for each drafted token: the median of the rounds, and their range."),
    div("small spaced", same ? "Every stage drafted and accepted the same number of tokens." : "The stages drafted different tokens, which is a bug."),
    clockMs > 5 && div("note warning", `This browser rounds its clock to ${clockMs} ms, so the fast stages are rough.`),
  ];
  const headings = [`With a static cache from ${staticMb} MB of text`, "With no static cache"];
  return [parts.map((part, at) => [div("heading", headings[at]), stageBars(part, colours)]), div("spaced", notes)];
}

export function followerResults(name, { rows, busiest }, colours) {
  const [ngrams, lookups] = ["ngrams", "lookups"].map((column) => sumOf(rows, (row) => row[column]));
  const shares = (column, total, colour) =>
    BINS.map(([low, high]) => {
      const share = sumOf(rows, (row) => (row.followers >= low && row.followers <= high ? row[column] : 0)) / total;
      const label = low === high ? low : high < Infinity ? `${low} to ${high}` : `${low} or more`;
      return barRow(label, share, colour, percent(share));
    });
  const chart = (title, bars) => div("half", div("heading", title), div("bars short", bars));
  const mean = (column, total) => number(sumOf(rows, (row) => row.followers * row[column]) / total);
  return [
    div("headline spaced wrapping", `${name}: ${counted(ngrams, "different 2-gram")}`),
    tiles([
      [percent(sumOf(rows, (row) => (row.followers === 1 ? row.ngrams : 0)) / ngrams), "of them have one follower"],
      [mean("ngrams", ngrams), "followers for the mean 2-gram"],
      [mean("lookups", lookups), "followers for the mean lookup"],
    ]),
    div(
      "side-by-side",
      chart("2-grams, by their followers", shares("ngrams", ngrams, colours.precheck)),
      lookups > 0 && chart("Lookups, by the followers that they find", shares("lookups", lookups, colours.nocopy)),
    ),
    div("spaced", "The most belong to ", busiest.map((bytes) => chip(bytes, "context")), `, which has ${whole(rows.at(-1).followers)}.`),
    badge("measured", IN_A_BROWSER, `From ${counted(lookups, "lookup")} of held-out text that found a 2-gram.`),
  ];
}
