// Draws the figure whenever it, the page's theme or the room for it changes.
const CONFIG = {
  displaylogo: false,
  typesetMath: false,
  showTips: false,
  modeBarButtons: [["toImage", "resetScale2d"]],
};
const CLEAR = "rgba(0,0,0,0)";

function plotly() {
  const shared = (globalThis.workbenchPlotly ??= { waiting: [] });
  return shared.library ?? new Promise((resolve) => shared.waiting.push(resolve));
}

function pageIsDark() {
  const { jpThemeLight, vscodeThemeKind } = document.body.dataset;
  return jpThemeLight === "false" || vscodeThemeKind === "vscode-dark";
}

function recoloured(value, colours, key = "") {
  if (Array.isArray(value)) return value.map((item) => recoloured(item, colours, key));
  if (value && typeof value === "object") {
    const entries = Object.entries(value);
    return Object.fromEntries(entries.map(([name, item]) => [name, recoloured(item, colours, name)]));
  }
  return key.includes("color") ? (colours[value] ?? value) : value;
}

function child(parent, className) {
  return parent.appendChild(Object.assign(document.createElement("div"), { className }));
}

async function render({ model, el }) {
  const carrier = await model.widget_manager.get_model(model.get("carrier_id"));
  const frame = child(el, "wb-figure");
  const [title, subtitle, plot] = ["wb-title", "wb-subtitle", "wb-plot"].map((name) => child(frame, name));
  let drawn = null;
  let retry = null;
  let queue = Promise.resolve();

  function reportClick({ points: [point] }) {
    const { curveNumber: trace, pointNumber: index, x, y, customdata = null } = point;
    model.send({ trace, index, x, y, customdata });
  }

  async function draw() {
    const source = carrier.get("value");
    const width = frame.clientWidth;
    const presenting = Boolean(frame.closest(".jp-mod-presentationMode"));
    const wanted = [source, width, pageIsDark(), presenting];
    if (drawn?.every((item, at) => item === wanted[at])) return;
    plot.hidden = !source;
    if (!source) {
      title.textContent = subtitle.textContent = "";
      frame.dataset.state = "blank";
      drawn = wanted;
      return;
    }
    let spec = JSON.parse(source);
    if (pageIsDark()) spec = recoloured(spec, JSON.parse(model.get("dark_colours")));
    const { data, layout } = spec;
    title.textContent = spec.title;
    subtitle.textContent = spec.subtitle;
    plot.setAttribute("role", "img");
    plot.setAttribute("aria-label", layout.meta?.alt || spec.title);
    layout.height = (layout.height ?? 380) * (presenting ? 1.25 : 1);
    plot.style.height = `${layout.height}px`;
    frame.dataset.state = "waiting";
    drawn = null;
    // Text cannot be measured while hidden, and a change of theme hides the page too briefly for
    // the resize observer to notice.
    clearTimeout(retry);
    if (!width) {
      retry = setTimeout(redraw, 200);
      return;
    }

    const size = presenting ? 18 : width < 460 ? 11 : 14;
    Object.assign(layout, { width, paper_bgcolor: CLEAR, plot_bgcolor: CLEAR });
    layout.font = { ...layout.font, size };
    for (const axis of ["xaxis", "yaxis"]) {
      const font = layout.template?.layout?.[axis]?.title?.font;
      if (font) font.size = size;
    }
    layout.margin = { t: 14, ...layout.margin };
    await (await plotly()).react(plot, data, layout, CONFIG);
    plot.removeAllListeners("plotly_click");
    if (spec.clickable) plot.on("plotly_click", reportClick);
    frame.classList.toggle("wb-clickable", spec.clickable);
    frame.dataset.state = "drawn";
    drawn = wanted;
  }

  function redraw() {
    queue = queue.then(draw).catch((error) => {
      subtitle.textContent = `This figure could not be drawn: ${error}`;
      frame.dataset.state = "failed";
    });
  }

  const resizes = new ResizeObserver(redraw);
  const themes = new MutationObserver(redraw);
  resizes.observe(frame);
  themes.observe(document.body, { attributeFilter: ["data-jp-theme-light", "data-vscode-theme-kind"] });
  carrier.on("change:value", redraw);
  redraw();

  return () => {
    queue.then(() => clearTimeout(retry));
    resizes.disconnect();
    themes.disconnect();
    carrier.off("change:value", redraw);
    plotly().then((library) => library.purge(plot));
  };
}

export default { render };
