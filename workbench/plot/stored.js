// Follows figure.js in a cell's output, or on a page. The element may hold words, and the next
// output holds its picture. They stand in wherever scripts do not run or plotly.js does not arrive.
document.head.appendChild(document.createElement("style")).textContent =
  ":is(.jp-OutputArea-child, .cell-output):has(wb-figure .wb-figure) + * { display: none !important }";
customElements.define(
  "wb-figure",
  class extends HTMLElement {
    connectedCallback() {
      if (this.figure) return;
      // A page that is still being parsed connects an element before its content.
      if (!globalThis.Plotly || document.readyState === "loading") {
        return void setTimeout(() => this.isConnected && this.connectedCallback(), 50);
      }
      this.replaceChildren();
      this.figure = figureIn(this);
      this.figure.show(this.dataset.spec);
    }

    disconnectedCallback() {
      this.figure?.close();
      this.figure = null;
    }
  },
);
