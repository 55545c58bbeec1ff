// Draws a figure whenever it, the page's theme or the room for it changes. Notebooks, their
// exports and all our pages share this module, so it imports nothing and needs no stylesheet.
const CONFIG = {
  displaylogo: false,
  typesetMath: false,
  showTips: false,
  modeBarButtons: [["toImage", "zoom2d", "resetScale2d"]],
};
const CLEAR = "rgba(0,0,0,0)";
const FRAME = `width: 100%; margin: 6px 0; overflow: hidden; line-height: 1.4;
  color: var(--jp-content-font-color0, inherit); font-size: var(--jp-content-font-size1, 14px);
  font-family: var(--jp-content-font-family, system-ui, sans-serif)`;

async function plotly() {
  while (!globalThis.Plotly) await new Promise((resolve) => setTimeout(resolve, 50));
  return globalThis.Plotly;
}

function isDark(element) {
  const { jpThemeLight } = document.body.dataset;
  if (jpThemeLight) return jpThemeLight === "false";
  // Any other page is dark if its text is light.
  return getComputedStyle(element).color.match(/[\d.]+/g)?.[1] > 140;
}

function recoloured(value, colours, key = "") {
  if (Array.isArray(value)) return value.map((item) => recoloured(item, colours, key));
  if (value && typeof value === "object") {
    const entries = Object.entries(value);
    return Object.fromEntries(entries.map(([name, item]) => [name, recoloured(item, colours, name)]));
  }
  return key.includes("color") ? (colours[value] ?? value) : value;
}

function child(parent, className, style = "") {
  return parent.appendChild(Object.assign(document.createElement("div"), { className, style }));
}

// The page sets the heading, because plotly cannot wrap one.
function setHeading(line, text, { font = {}, x = 0 } = {}) {
  line.textContent = text ?? "";
  Object.assign(line.style, {
    color: font.color ?? "",
    fontFamily: font.family ?? "",
    textAlign: x > 0.75 ? "right" : x > 0.25 ? "center" : "left",
  });
  line.style.setProperty("--size", font.size ? `${font.size}px` : "");
}

// Nor can it wrap an axis's title, which a phone would cut off.
function wrapAxisTitles(layout, size) {
  for (const [name, axis] of Object.entries(layout)) {
    const text = /^[xy]axis\d*$/.test(name) && axis.title?.text;
    if (!text || text.includes("<")) continue;
    const [start, end] = axis.domain ?? [0, 1];
    const room = (name[0] === "x" ? layout.width - 120 : layout.height - 50) * (end - start);
    const columns = Math.max(12, Math.floor(room / (0.52 * (axis.title.font?.size ?? size))));
    axis.title.text = text.match(new RegExp(`\\S.{0,${columns - 1}}(?= |$)|\\S+`, "g"))?.join("<br>");
  }
}

// `show` takes what `stored.spec` makes, as JSON or parsed.
export function figureIn(element, onClick) {
  const frame = child(element, "wb-figure mathjax_ignore tex2jax_ignore", FRAME);
  const title = child(frame, "wb-title", "font-size: var(--size, 1.2em); font-weight: 600");
  const subtitle = child(frame, "wb-subtitle", "font-size: var(--size, 1em); opacity: 0.75");
  const plot = child(frame, "wb-plot");
  let source = "";
  let drawn = null;
  let retry = null;
  let queue = Promise.resolve();

  async function draw() {
    const presenting = Boolean(frame.closest(".jp-mod-presentationMode"));
    const dark = isDark(frame);
    const wanted = [source, element.clientWidth, dark, presenting];
    if (drawn?.every((item, at) => item === wanted[at])) return;
    plot.hidden = !source;
    if (!source) {
      title.textContent = subtitle.textContent = "";
      frame.dataset.state = "blank";
      drawn = wanted;
      return;
    }
    let spec = JSON.parse(source);
    if (dark && spec.dark) spec = recoloured(spec, spec.dark);
    const { data, layout, heading } = spec;
    setHeading(title, spec.title, heading);
    setHeading(subtitle, spec.subtitle, { x: heading?.x, ...heading?.subtitle });
    plot.setAttribute("role", "img");
    plot.setAttribute("aria-label", layout.meta?.alt || spec.title);
    frame.style.maxWidth = presenting ? "none" : `${layout.width ?? 920}px`;
    frame.style.background = spec.paper ?? "";
    if (spec.paper) for (const line of [title, subtitle]) line.style.color ||= spec.ink;
    layout.height = (layout.height ?? 380) * (presenting ? 1.25 : 1);
    plot.style.height = `${layout.height}px`;
    frame.dataset.state = "waiting";
    drawn = null;
    // Text cannot be measured while hidden, and a change of theme hides the page too briefly for
    // the resize observer to notice.
    clearTimeout(retry);
    const width = frame.clientWidth;
    if (!width) {
      retry = setTimeout(redraw, 200);
      return;
    }

    const size = layout.font?.size ?? (presenting ? 18 : width < 460 ? 11 : 14);
    Object.assign(layout, { width, paper_bgcolor: CLEAR });
    layout.dragmode = false; // A swipe scrolls the page. Zooming waits for its button.
    if (!spec.paper) layout.plot_bgcolor ??= CLEAR;
    layout.font = { ...layout.font, size };
    for (const axis of ["xaxis", "yaxis"]) {
      const font = layout.template?.layout?.[axis]?.title?.font;
      if (font) font.size = size;
    }
    wrapAxisTitles(layout, size);
    layout.margin = { t: 14, ...layout.margin };
    await (await plotly()).react(plot, data, layout, CONFIG);
    plot.removeAllListeners("plotly_click");
    if (spec.clickable && onClick) {
      plot.on("plotly_click", reportClick);
      plot.querySelector(".nsewdrag")?.style.setProperty("cursor", "pointer");
    }
    frame.dataset.state = "drawn";
    drawn = wanted;
  }

  // Where a whole column of bars answers a click, the one nearest to the pointer counts.
  function reportClick({ points, event }) {
    const away = ({ curveNumber, pointNumber }) => {
      const bar = plot.querySelectorAll(".barlayer .trace")[curveNumber]?.querySelectorAll(".point path");
      const box = bar?.[pointNumber]?.getBoundingClientRect();
      return box ? Math.abs(box.x + box.width / 2 - event.clientX) : Infinity;
    };
    const point = points.reduce((best, next) => (away(next) < away(best) ? next : best));
    const { curveNumber: trace, pointNumber: index, x, y, customdata = null } = point;
    onClick({ trace, index, x, y, customdata });
  }

  function redraw() {
    queue = queue.then(draw).catch((error) => {
      subtitle.textContent = `This figure could not be drawn: ${error}`;
      frame.dataset.state = "failed";
    });
    return queue;
  }

  const resizes = new ResizeObserver(redraw);
  const themes = new MutationObserver(redraw);
  const system = matchMedia("(prefers-color-scheme: dark)");
  resizes.observe(element);
  themes.observe(document.body, { attributeFilter: ["data-jp-theme-light", "class"] });
  system.addEventListener("change", redraw);

  return {
    show(spec) {
      source = spec && typeof spec === "object" ? JSON.stringify(spec) : (spec ?? "");
      return redraw();
    },
    close() {
      resizes.disconnect();
      themes.disconnect();
      system.removeEventListener("change", redraw);
      frame.remove();
      queue.then(() => {
        clearTimeout(retry);
        globalThis.Plotly?.purge(plot);
      });
    },
  };
}
