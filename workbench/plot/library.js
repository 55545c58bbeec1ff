// Loads plotly.js once for the page and hands it to every view, whichever of them came first.
function initialize({ model }) {
  const shared = (globalThis.workbenchPlotly ??= { waiting: [] });
  if (shared.library) return;
  // The bundle exports to `module` when it sees one, which keeps it away from require.js.
  const parts = ["const module = { exports: {} };", model.get("source"), "\nexport default module;"];
  const url = URL.createObjectURL(new Blob(parts, { type: "text/javascript" }));
  shared.library = import(url)
    .then((loaded) => loaded.default.exports)
    .finally(() => URL.revokeObjectURL(url));
  for (const resolve of shared.waiting.splice(0)) resolve(shared.library);
}

export default { initialize };
