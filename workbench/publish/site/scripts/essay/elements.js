// What the essay's figures are built from. A string is always text.

/** `name` is a tag with its classes, as in "span.token.kept". A plain object holds attributes. */
export function el(name, ...content) {
  const [tagName, ...classes] = name.split(".");
  return filled(document.createElement(tagName), classes, content);
}

export function shape(name, ...content) {
  const [tagName, ...classes] = name.split(".");
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tagName), classes, content);
}

function filled(element, classes, content) {
  element.classList.add(...classes.filter(Boolean));
  for (const item of content.flat(Infinity)) {
    if (item?.constructor === Object) {
      for (const [key, value] of Object.entries(item)) element.setAttribute(key, value);
    } else if (item || item === 0) {
      element.append(item);
    }
  }
  return element;
}

export const put = (parent, ...content) => parent.replaceChildren(...el("div", content).childNodes);
export const range = (count) => Array.from({ length: count }, (_, at) => at);
export const isCalm = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

/** A token in running text. */
export const token = (word, kind = "") => el(`span.token.${kind}`, word.replaceAll("\n", "↵\n"));

/** A token by itself, where blank ones must show. */
export function lone(word, kind = "") {
  const shown = word.trim() ? word : word.replace(/[ \t]+/g, (run) => (run.length > 1 ? `␣×${run.length}` : "␣"));
  return el(`span.token.lone.${kind}`, shown.replaceAll("\n", "↵"));
}

/** A column for each pass of `[drafted, kept]`. */
export function strip(passes, current) {
  const column = ([drafted, kept], at) =>
    el(`div.${at === current ? "now" : ""}`, el("i"), range(drafted).map((guess) => el(guess < kept ? "i.kept" : "i.thrown")));
  return el("div.strip", { "aria-hidden": true }, passes.map(column));
}

/** The figure's control of this name. */
export const control = (figure, name) => figure.querySelector(`[name=${name}]:checked`) ?? figure.querySelector(`[name=${name}]`);

export function showValue(slider, words) {
  slider.nextElementSibling.textContent = words;
  slider.setAttribute("aria-valuetext", words);
}

/** Draws now, and again whenever a control moves. */
export function live(figure, draw) {
  figure.addEventListener("input", draw);
  draw();
}

/** Resolves once the figure is within `margin` of the screen. */
export function whenNear(figure, margin) {
  return new Promise((resolve) => {
    const seen = (entries) => entries.some((entry) => entry.isIntersecting) && resolve();
    new IntersectionObserver(seen, { rootMargin: margin }).observe(figure);
  });
}
