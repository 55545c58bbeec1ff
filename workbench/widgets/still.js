// A widget's output is followed by its still: its words, this element with its figures, and their
// picture. The still shows only while the widget does not. That is so once the kernel has gone, and
// in an export, where controls would do nothing.
if (!customElements.get("wb-still")) {
  const OUTPUT = ".jp-OutputArea-child";
  document.head.appendChild(document.createElement("style")).textContent = `
    ${OUTPUT}:has(+ * + * wb-still:not([data-live])),
    ${OUTPUT}:has(+ * wb-still[data-live]),
    ${OUTPUT}:has(wb-still[data-live], wb-still:empty),
    ${OUTPUT}:has(wb-still[data-live], wb-still:empty) + *,
    body.jp-Notebook .wb-live, #quarto-content .wb-live { display: none !important }`;
  customElements.define(
    "wb-still",
    class extends HTMLElement {
      connectedCallback() {
        const follow = () => {
          const widget = document.querySelector(`.${this.dataset.of}`);
          const live = Boolean(widget) && getComputedStyle(widget).display !== "none";
          this.toggleAttribute("data-live", live);
          // Taken out and not only hidden, so that nothing is drawn, or found, twice.
          for (const part of [this, ...document.querySelectorAll(`.${this.dataset.of}-words`)]) {
            part.content ??= part.firstElementChild;
            if (live) part.content?.remove();
            else if (part.content && !part.content.isConnected) part.append(part.content);
          }
        };
        follow();
        this.timer = setInterval(follow, 100);
      }
      disconnectedCallback() {
        clearInterval(this.timer);
      }
    },
  );
}
