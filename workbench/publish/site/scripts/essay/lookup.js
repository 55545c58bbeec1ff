// Part 3: the followers of any two words in the sample of text.
import { counted, whole } from "../../../../widgets/steppers/dom.js";
import { Words } from "../words.js";
import { control, el, live, lone, put, whenNear } from "./elements.js";

const LISTED = 6;

function corpusWhenLoaded() {
  return new Promise((resolve, reject) => {
    const script = el("script", { src: "corpus.js" });
    script.onload = () => resolve(globalThis.workbenchCorpus);
    script.onerror = () => reject(new Error("corpus.js did not load."));
    document.head.append(script);
  });
}

export async function lookup(figure) {
  await whenNear(figure, "1500px");
  const [words, box] = [new Words(), control(figure, "words")];
  const ids = words.encode(await corpusWhenLoaded());
  const [title, found] = ["h3", ".found"].map((part) => figure.querySelector(part));

  /** The first word counts with or without a space before it. */
  function followersOf(first, second) {
    const [spaced, bare, next] = [first, first.trimStart(), second].map((word) => words.ids.get(word));
    const counts = new Map();
    for (let at = 2; at < ids.length; at++) {
      if (ids[at - 1] === next && (ids[at - 2] === spaced || ids[at - 2] === bare)) counts.set(ids[at], (counts.get(ids[at]) ?? 0) + 1);
    }
    return [...counts].sort((a, b) => b[1] - a[1]);
  }

  function draw() {
    const [typed, phrase] = [new Words(), box.value.trim().replace(/\s+/g, " ").slice(0, 80)];
    const pair = Array.from(typed.encode(` ${phrase}`), (id) => typed.known[id]);
    if (pair.length !== 2) {
      put(title, "Look up two words");
      put(found, el("p", phrase && [pair.map((word) => lone(word)), ` is ${counted(pair.length, "token")}. `], "A key is exactly two tokens."));
      return;
    }
    const followers = followersOf(...pair);
    const most = followers[0]?.[1];
    put(title, most ? `“${phrase}” has ${whole(followers.length)} ${followers.length > 1 ? "different followers" : "follower"}` : `“${phrase}” is not in the table`);
    const bars = followers.slice(0, LISTED).map(([id, count]) => [
      el("span", lone(words.known[id])),
      el("div.bar", el("i", { style: `width:calc((100% - 5em) * ${count / most})` }), counted(count, "time")),
    ]);
    const rest = followers.slice(LISTED).map(([id]) => [lone(words.known[id]), " "]);
    put(found, el("div.rows.two", bars), rest.length > 0 && el("div.rest", { tabindex: 0 }, `and ${whole(rest.length)} more: `, rest));
    if (!most) put(found, el("p", "These two never stand together in the sample, so the static cache would have nothing to say."));
  }

  for (const button of figure.querySelectorAll("button")) {
    button.addEventListener("click", () => {
      box.value = button.textContent;
      draw();
    });
  }
  live(figure, draw);
}
