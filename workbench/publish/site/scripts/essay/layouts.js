// Part 4: one lookup, as each stage lays out its memory. A box keeps its identity, and so slides.
import { control, live, put, range, shape } from "./elements.js";

const ORDER = ["baseline", "nocopy", "outermap", "innervector", "constmap", "precheck", "tuned"];
const [BOX_HEIGHT, FOLLOWER_WIDTH, KEY_WIDTH] = [22, 48, 56];
const TABLES = [
  { isStatic: false, followers: ["bed 1", "mat 1", "rug 1"] },
  // A search for "mat" by halving reads these.
  { isStatic: true, followers: ["bed 9", "job 14", "mat 4", "net 8", "top 31", "way 88", "…"], searched: [1, 2, 3] },
];
const SCATTERED = [[284, 82], [200, 94], [112, 84], [14, 92], [70, 128], [168, 130], [266, 124]];

/** The boxes by name, the jumps between them, and some labels. */
function scene(stage, { isStatic, followers, searched }) {
  const has = (change) => ORDER.indexOf(stage) >= ORDER.indexOf(change);
  const boxes = {};
  const add = (name, x, y, width, kind, text = "") => Object.assign(boxes, { [name]: { x, y, width, kind, text } });
  const isPacked = isStatic && has("constmap");
  const isRead = stage !== "tuned";
  let jumps = [];

  if (isRead || !isStatic) add("ask", 1, 3, KEY_WIDTH, "ask", isRead ? "on the" : "cursor");
  const slots = isPacked ? [1, 4, 6] : [2];
  if (isRead) for (const at of range(11)) add(`slot${at}`, 96 + 22 * at, 3, 22, slots.includes(at) ? "read" : "idle");
  if (isPacked) {
    add("key", 170, 52, KEY_WIDTH, isRead ? "ask" : "idle", isRead ? "place" : "on the");
    if (isRead) jumps = slots.map((at) => [`slot${at}`, "key"]);
  } else if (!isRead) {
    add("key", 96, 52, 200, "read", "on the: total 3, best 1");
    jumps = [["ask", "key"]];
  } else if (has("outermap")) {
    ["in a", "of a", "on the", "to be"].forEach((text, at) => {
      add(["other", "second", "key", "last"][at], 58 + KEY_WIDTH * at, 52, KEY_WIDTH, at === 2 ? "read" : "idle", text);
    });
    jumps = [["slot2", "key"]];
  } else {
    add("other", 50, 48, KEY_WIDTH, "read", "in a");
    add("key", 186, 44, KEY_WIDTH, "read", "on the");
    jumps = [["slot2", "other"], ["other", "key"]];
  }
  if (isRead) jumps.push(["ask", "slot0"]);

  const reads = (at) => isRead && (!isStatic || stage === "baseline" || (!has("precheck") && (has("innervector") ? searched.includes(at) : at < 3)));
  followers.forEach((text, at) => {
    const [x, y] = has("innervector") ? [(isStatic ? 2 : 122) + FOLLOWER_WIDTH * at, 106] : SCATTERED[at];
    add(`follower${at}`, x, y, FOLLOWER_WIDTH, reads(at) ? "read" : "idle", text);
    if (stage === "baseline") add(`copy${at}`, 2 + FOLLOWER_WIDTH * at, 165, FOLLOWER_WIDTH, "copy", text);
    if (!has("innervector") && reads(at)) jumps.push([at ? `follower${at - 1}` : "key", `follower${at}`]);
  });
  if (has("innervector") && reads(isStatic ? 3 : 0)) jumps.push(["key", isStatic ? "follower3" : "follower1"]);
  if (isPacked) for (const at of range(7)) add(`block${at}`, 2 + FOLLOWER_WIDTH * at, 128, FOLLOWER_WIDTH, "idle");

  const remarks = {
    constmap: ["", "all the lists, end to end"],
    precheck: ["the best has 1 of 3: stop here", "never searched"],
    tuned: ["one read, and the answer is no", "not needed"],
  };
  const labels = [
    [170, 174, remarks[stage]?.[Number(isStatic)]],
    [302, 39, isRead && "hash table"],
    [24, 160, stage === "baseline" && "a copy"],
  ];
  return { boxes, jumps, labels };
}

/** An arrow from the edge of one box to the edge of another. */
function arrow(from, to) {
  const centre = ({ x, y, width }) => [x + width / 2, y + BOX_HEIGHT / 2];
  const [[x1, y1], [x2, y2]] = [from, to].map(centre);
  const [dx, dy] = [x2 - x1, y2 - y1];
  const inside = ({ width }) => Math.min(width / 2 / Math.abs(dx), BOX_HEIGHT / 2 / Math.abs(dy));
  const length = Math.hypot(dx, dy);
  const [start, end] = [length * inside(from), length * (1 - inside(to)) - 1];
  const transform = `translate(${x1} ${y1}) rotate(${(180 * Math.atan2(dy, dx)) / Math.PI})`;
  return shape("path", { transform, d: `M${start} 0 H${end} m-6 -3.5 l6 3.5 l-6 3.5` });
}

function panel(svg) {
  const [drawn, marks] = [new Map(), shape("g")];
  svg.append(marks);
  return ({ boxes, jumps, labels }) => {
    for (const [name, { x, y, width, kind, text }] of Object.entries(boxes)) {
      if (!drawn.has(name)) drawn.set(name, svg.appendChild(shape("g")));
      const box = drawn.get(name);
      box.setAttribute("class", `box ${kind}`);
      box.style.transform = `translate(${x}px, ${y}px)`;
      put(box, shape("rect", { width, height: BOX_HEIGHT, rx: 2 }), shape("text", { x: width / 2, y: 15 }, text));
    }
    for (const [name, box] of drawn) if (!boxes[name]) box.classList.add("gone");
    const arrows = jumps.map(([from, to]) => arrow(boxes[from], boxes[to]));
    put(marks, shape("g.jumps", arrows, labels.map(([x, y, words]) => shape("text", { x, y }, words))));
  };
}

export function layouts(figure) {
  const panels = Array.from(figure.querySelectorAll("svg"), panel);
  live(figure, () => {
    const stage = control(figure, "stage").value;
    for (const [at, draw] of panels.entries()) draw(scene(stage, TABLES[at]));
    for (const words of figure.querySelectorAll("[data-stage]")) {
      words.classList.toggle("shown", words.dataset.stage === stage);
      if (words.dataset.stage === stage) put(figure.querySelector("h3"), words.dataset.title);
    }
  });
}
