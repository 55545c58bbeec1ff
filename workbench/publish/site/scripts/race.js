// The race page: predictions, the race, follower counts, and the one file that hands them in.
import { dim, errorNote, faint, fill } from "../../../widgets/steppers/dom.js";
import { lookupOutcome, predictionIn, stageOutcome } from "./predictions.js";
import { followerResults, raceResults } from "./race_results.js";

const MOST_FILE_MB = 20;
const SOURCE = "measured in a browser";

/** Runs one job of worker.js. `finished` never settles after `stop`. */
function inWorker(script, job, progressed) {
  const address = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  const worker = new Worker(address);
  function stop() {
    worker.terminate();
    URL.revokeObjectURL(address);
  }
  const finished = new Promise((resolve, reject) => {
    worker.onerror = (event) => reject(new Error(event.message ?? "This browser could not start a worker."));
    worker.onmessage = ({ data }) => {
      if (!data.done) progressed(data);
      else if (data.error) reject(new Error(data.error));
      else resolve(data.answer);
    };
  });
  worker.postMessage(job);
  return { finished: finished.finally(stop), stop };
}

async function textOfFile(file) {
  if (file.size > MOST_FILE_MB * 1e6) throw new Error(`It is larger than the ${MOST_FILE_MB} MB that this page takes.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.subarray(0, 2).join()] ?? "utf-8";
  const notText = new Error("It is not plain text in UTF-8 or UTF-16. Unpack it, or save it as UTF-8 text.");
  let text = "";
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw notText;
  }
  if (text.includes("\0")) throw notText;
  return text.replace(/\r\n?/g, "\n");
}

function describeMachine(device, clockMs) {
  const { userAgent, hardwareConcurrency } = navigator;
  const names = { Firefox: "Firefox", Edg: "Edge", Chrome: "Chrome", Version: "Safari" };
  const mark = Object.keys(names).find((name) => userAgent.includes(`${name}/`));
  const browser = mark ? `${names[mark]} ${Number.parseInt(userAgent.split(`${mark}/`)[1], 10)}` : "unknown";
  const os = ["Android", "iPhone", "iPad", "Mac", "Windows", "CrOS", "Linux"].find((name) => userAgent.includes(name));
  const label = [device, `${browser} on ${os ?? "an unknown system"}`, "in a browser"].filter(Boolean).join(", ");
  return { label, device: device || null, browser, os: os ?? null, logical_cores: hardwareConcurrency, clock_ms: clockMs };
}

const part = (id) => document.getElementById(id);
const setup = JSON.parse(part("setup").textContent);
const { worker, text, inputs, colours } = setup;
const stages = Object.keys(colours);
const [{ wasm }, corpus] = [globalThis.workbenchEngine, globalThis.workbenchCorpus];
const fields = [...document.querySelectorAll("[data-exercise], #name, #device")];
// Timings of another build, or of other text, must not be handed in as this page's.
const [TYPED_KEY, FOUND_KEY] = ["workbench-race-1", `workbench-race-1 ${setup.code.native} ${inputs.corpus.hash}`];
const nothingFound = () => ({ stages: [], followers: {}, clockMs: null, shown: null });
let [found, racing, counting] = [nothingFound(), null, null];

/** A browser may forbid storage, and the page then works without it. */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    fill(part("saved"), "This browser does not let the page remember anything, so download before you leave.");
  }
}

const keep = (key, value) => withStorage((storage) => storage.setItem(key, JSON.stringify(value)));

function restore(storage) {
  const typed = JSON.parse(storage.getItem(TYPED_KEY)) ?? {};
  for (const field of fields) field.value = typed[field.id] ?? "";
  found = JSON.parse(storage.getItem(FOUND_KEY)) ?? found;
}

/** By exercise. One that cannot be read is brought into view, with the reason beside it. */
function predictions(exercises) {
  const read = {};
  document.querySelector(".question + [role=alert]")?.remove();
  for (const exercise of exercises) {
    const field = part(`exercise-${exercise}`);
    try {
      read[exercise] = predictionIn(field);
    } catch (error) {
      field.closest("details")?.setAttribute("open", "");
      field.closest(".question").after(errorNote(error));
      field.focus();
      return null;
    }
  }
  return read;
}

function showRace(words) {
  const isRun = found.stages.length > 0;
  part("start").textContent = racing ? "Stop" : isRun ? "Race again" : "Start the race";
  part("progress").hidden = !racing;
  part("locked").hidden = !isRun || Boolean(racing);
  for (const id of ["exercise-2", "exercise-3"]) part(id).disabled = isRun || Boolean(racing);
  // Counting meanwhile would slow whichever stage had its turn.
  for (const id of ["file", "sample"]) part(id).disabled = Boolean(racing);
  fill(part("status"), words);
}

function showOutcomes() {
  const guessed = found.stages.length > 0 && predictions([2, 3]);
  const rows = found.stages.filter((row) => row.static_mb > 0);
  const lookups = guessed && found.followers.site && lookupOutcome(guessed[2], found.followers.site);
  fill(part("verdicts"), guessed && stageOutcome(guessed[3], rows, stages.slice(0, -1)), lookups);
}

function stopRace(words) {
  racing?.stop();
  racing = null;
  fill(part("stages"), raceResults(found.stages, setup, found.clockMs));
  showRace(words);
  showOutcomes();
}

async function startRace() {
  if (!predictions([2, 3])) return;
  const rows = [];
  fill(part("verdicts"));
  Object.assign(part("progress"), { value: 0, max: 2 * stages.length * (setup.rounds + 1) });
  racing = inWorker(worker, { ...setup, job: "race", wasm, corpus, stages }, ({ row, clockMs }) => {
    found.clockMs = clockMs;
    part("progress").value++;
    if (row.repeat < 0) return;
    rows.push({ corpus: inputs.corpus.name, ...row, device: "CPU", engine: setup.engine, source: SOURCE });
    fill(part("stages"), raceResults(rows, setup, clockMs));
    showRace(`Round ${row.repeat + 1} of ${setup.rounds}`);
  });
  showRace("Warming up");
  try {
    await racing.finished;
    found.stages = rows;
    keep(FOUND_KEY, found);
    stopRace("Finished.");
    await count("site", inputs.corpus.name, () => ({ corpus, text }), !found.followers.own);
  } catch (error) {
    stopRace(errorNote(error));
  }
}

async function count(whose, name, read, isShown = true) {
  const say = (content) => isShown && fill(part("followers"), content);
  say(faint("Counting…"));
  try {
    const texts = await read();
    const job = inWorker(worker, { job: "countFollowers", wasm, ...texts });
    if (isShown) {
      counting?.stop();
      counting = job;
    }
    const answer = await job.finished;
    const size_mb = (answer.countedShare * new Blob([texts.corpus]).size) / 1e6;
    const labels = { corpus: name, tokenizer: inputs.tokenizer.name, size_mb };
    found.followers[whose] = answer.rows.map((row) => ({ ...labels, ...row, source: SOURCE }));
    if (isShown) found.shown = [name, answer];
    keep(FOUND_KEY, found);
    say(followerResults(name, answer, colours));
    if (!racing) showOutcomes();
  } catch (error) {
    say(errorNote(new Error(`${name} was not counted. ${error.message}`)));
  }
}

function countFiles([file, ...others]) {
  if (!file || racing) return;
  count("own", file.name, async () => {
    if (others.length) throw new Error("Drop one file at a time.");
    return { corpus: await textOfFile(file) };
  });
}

function download(event) {
  event.preventDefault();
  const name = part("name").value.trim();
  if (!name) {
    fill(part("saved"), errorNote(new Error("Give a name first, so that the room can tell the files apart.")));
    part("name").focus();
    return;
  }
  const guessed = predictions([1, 2, 3, 4, 5]);
  if (!guessed) {
    fill(part("saved"), "Nothing was saved: one of your predictions needs mending.");
    return;
  }
  const file = {
    format: "workbench-hand-in",
    version: 1,
    name,
    saved: new Date().toISOString(),
    measured_in: "browser",
    predictions: Object.fromEntries(Object.entries(guessed).filter(([, guess]) => guess !== null)),
    machine: describeMachine(part("device").value.trim(), found.clockMs),
    inputs,
    code: setup.code,
    stages: found.stages,
    followers: Object.values(found.followers).flat(),
  };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(file, null, 1)], { type: "application/json" }));
  link.download = `${["hand-in", ...(name.match(/[\p{L}\p{N}]+/gu) ?? [])].join("-").slice(0, 60)}.json`;
  link.click();
  fill(part("saved"), `Saved as ${link.download}.`, !file.stages.length && " It has no timings: no race has finished.");
}

part("start").addEventListener("click", () => (racing ? stopRace("Stopped.") : startRace()));
part("afresh").addEventListener("click", () => {
  found = nothingFound();
  keep(FOUND_KEY, found);
  fill(part("followers"));
  stopRace("");
  part("exercise-3").focus();
});
part("sample").addEventListener("click", () => count("site", inputs.corpus.name, () => ({ corpus, text })));
part("file").addEventListener("change", ({ target }) => {
  countFiles(target.files);
  target.value = "";
});
part("hand-in").addEventListener("submit", download);
document.addEventListener("input", () => keep(TYPED_KEY, Object.fromEntries(fields.map(({ id, value }) => [id, value]))));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  countFiles(event.dataTransfer.files);
});
document.addEventListener("visibilitychange", () => {
  if (racing && document.hidden) stopRace("Stopped, because browsers slow a page that is out of sight.");
});

withStorage(restore);
if (found.shown) fill(part("followers"), followerResults(...found.shown, colours));
dim(part("start"), false);
stopRace("");
