// Parts 5 and 6: a token's time to scale, the curves, and what drafts of each length gain.
import { number } from "../../../../widgets/steppers/dom.js";
import { control, live, put, range, shape, showValue, strip } from "./elements.js";

const [CHART_HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [290, 40, 14, 30, 44];

export function scale(figure, { modelUs, draftUs }) {
  const slider = control(figure, "zoom");
  const slowest = Math.max(...Object.values(draftUs));
  const whole = modelUs + slowest;
  const closest = Math.max(1, (0.6 * whole) / slowest);
  live(figure, () => {
    const zoom = closest ** (slider.valueAsNumber / 100);
    for (const bar of figure.querySelectorAll(".whole")) {
      bar.firstChild.style.width = `${(100 * zoom * draftUs[bar.dataset.stage]) / whole}%`;
      bar.classList.toggle("runs-on", zoom > 1);
    }
    put(figure.querySelector(".ruler :last-child"), `${number(Number((whole / zoom).toPrecision(3)))} µs`);
    showValue(slider, `${number(zoom, 2)}×`);
  });
}

/** Drawn at the element's own width, so that its words are never scaled down. */
function chart(element, { xs, ticks, across, up, series }) {
  const width = element.clientWidth;
  const x = (value) => LEFT + ((width - LEFT - RIGHT) * (value - xs[0])) / (xs.at(-1) - xs[0]);
  const y = (value) => CHART_HEIGHT - BOTTOM - ((CHART_HEIGHT - TOP - BOTTOM) * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const text = (kind, left, top, words) => shape(`text.${kind}`, { x: left, y: top }, words);
  const grid = ticks.map((tick) => [
    shape(`path.rule.${tick === 1 ? "one" : ""}`, { d: `M${LEFT} ${y(tick)} H${width - RIGHT}` }),
    text("end", LEFT - 8, y(tick) + 4, `${tick}×`),
  ]);
  const lines = series.map(({ kind, values, dots = [], ring, label, labelAt = xs.length - 1, below }) => {
    const point = (at, r) => ({ cx: x(xs[at]), cy: y(values[at]), r });
    const side = labelAt < 2 ? "start" : labelAt > xs.length - 3 || kind === "plain" ? "end" : "middle";
    return shape(
      `g.series.${kind}`,
      shape("path", { d: `M${values.map((value, at) => `${x(xs[at])} ${y(value)}`).join("L")}` }),
      dots.map((at) => shape("circle", point(at, 3.5))),
      ring !== undefined && shape("circle.ring", point(ring, 8)),
      label && text(side, x(xs[labelAt]), y(values[labelAt]) + (below ? 25 : -14), label),
    );
  });
  const axes = [text("start", 0, 13, up), xs.map((value) => text("middle", x(value), CHART_HEIGHT - 25, value)), text("middle", (width + LEFT) / 2, CHART_HEIGHT - 5, across)];
  const label = `${up}. ${series.map((one) => one.label).filter(Boolean).join("; ")}`;
  put(element, shape("svg", { width, height: CHART_HEIGHT, role: "img", "aria-label": label }, grid, axes, lines));
}

function liveChart(figure, describe) {
  const element = figure.querySelector(".chart");
  const draw = () => chart(element, describe());
  live(figure, draw);
  new ResizeObserver(draw).observe(element);
}

export function curves(figure, setup) {
  const multiples = ({ pass_ms: ms }) => ms.map((one) => one / ms[0]);
  const all = Object.values(setup.curves);
  const xs = range(all[0].pass_ms.length).map((at) => at + 1);
  const most = Math.ceil(Math.max(...all.flatMap(multiples)) + 0.5);
  liveChart(figure, () => {
    const chosen = setup.curves[control(figure, "curve").value];
    const values = multiples(chosen);
    const series = [
      { kind: "plain", values: xs.slice(0, most), label: "no saving at all", labelAt: Math.min(most, xs.length) - 2 },
      ...all.map((curve) => ({ kind: "other", values: multiples(curve) })),
      { kind: "chosen", values, dots: chosen.timed.map((size) => size - 1), label: `${xs.at(-1)} tokens cost ${number(values.at(-1), 2)}×` },
    ];
    return { xs, ticks: range(most + 1), across: "Tokens in the pass", up: "Cost of the pass, against a pass of one token", series };
  });
}

export function lengths(figure, setup) {
  const gains = Object.values(setup.curves).flatMap((curve) => Object.values(curve.gains).flat());
  const [least, most] = [Math.floor(2 * Math.min(...gains) - 0.3), Math.ceil(2 * Math.max(...gains) + 0.3)];
  liveChart(figure, () => {
    const series = Object.entries(setup.curves[control(figure, "priced").value].gains).map(([name, values]) => {
      const best = values.indexOf(Math.max(...values));
      return { kind: name, values, dots: range(values.length), ring: best, label: `The ${name}: at best ${values[best].toFixed(2)}×`, labelAt: Math.max(best, 1), below: name === "story" };
    });
    const ticks = range(most - least + 1).map((at) => (least + at) / 2);
    return { xs: range(series[0].values.length), ticks, across: "Longest draft", up: "Speed, against no guessing", series };
  });
}

export function bets(figure, { strips }) {
  for (const [at, holder] of figure.querySelectorAll(".bet").entries()) put(holder, strip(strips[at]));
}
