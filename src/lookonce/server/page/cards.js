"use strict";
// A card for each photo, and the filters on what the cards show.
// Names of files and classes only ever reach the page as text nodes, never as markup.

const LABEL_FONT = "13px system-ui, sans-serif";
const byId = (id) => document.getElementById(id);
const tell = (text) => { byId("status").textContent = text; };

let threshold = 0, camera = null;
let cards = []; // { figure, name, result }, oldest first
let wanted = null; // the names of the classes to show, or null for all
const chips = new Map(); // by class name

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const ruler = Object.assign(make("canvas").getContext("2d"), { font: LABEL_FONT });
const confident = (card) => card.result?.detections.filter((each) => each.score > threshold) ?? [];
const shown = (card) => confident(card).filter((each) => wanted?.has(each.label) ?? true);

function paint(element, classId) {
  const [colour, text] = model.colours[classId % model.colours.length];
  element.style.setProperty("--colour", colour);
  element.style.setProperty("--on-colour", text);
}

function caption(card, text) {
  card.figure.querySelector("figcaption span").textContent = text;
}

function drawBoxes(card) {
  const layer = card.figure.querySelector(".boxes"), objects = shown(card);
  const { width, height } = layer.getBoundingClientRect();
  const scales = [width / card.result.width, height / card.result.height];
  const boxes = objects.map(({ box }) => box.map((edge, n) => edge * scales[n % 2]));
  const texts = objects.map(({ label, score }) => `${label} ${score.toFixed(2)}`);
  const widthOf = (n) => Math.ceil(ruler.measureText(texts[n]).width) + 8;
  const places = placeLabels(boxes, widthOf, width, height);
  const drawn = boxes.map(([x1, y1, x2, y2], n) => {
    const box = make("div", { className: "box", title: texts[n] });
    Object.assign(box.style, { left: `${x1}px`, top: `${y1}px`, width: `${x2 - x1}px`, height: `${y2 - y1}px` });
    paint(box, objects[n].class_id);
    if (places[n]) {
      Object.assign(box.appendChild(make("span", {}, texts[n])).style, {
        left: `${places[n][0] - x1}px`, top: `${places[n][1] - y1}px`, width: `${widthOf(n)}px`,
        font: LABEL_FONT, lineHeight: `${LABEL_HEIGHT}px`,
      });
    }
    return { box, area: (x2 - x1) * (y2 - y1) };
  });
  layer.replaceChildren(...drawn.sort((a, b) => b.area - a.area).map(({ box }) => box)); // the small on top
}

function summary(card) {
  const counts = new Map(), above = confident(card).length, hidden = above - shown(card).length;
  for (const { label } of shown(card)) counts.set(label, (counts.get(label) ?? 0) + 1);
  return [
    [...counts].map(([label, n]) => `${n} ${label}`).join(", "),
    hidden && `${hidden} hidden`,
    !above && `nothing scores above ${threshold.toFixed(2)}`,
    card.result.capped && above === card.result.detections.length && "the server's cap was reached",
  ].filter(Boolean).join("; ");
}

function drawAll() {
  const done = cards.filter((card) => card.result);
  const found = new Set(done.flatMap(confident).map((each) => each.label));
  for (const card of done) {
    drawBoxes(card);
    caption(card, summary(card));
  }
  for (const [label, chip] of chips) {
    // While the camera runs, a class stays listed, or it would vanish under the pointer.
    if (found.has(label) || !camera) chip.hidden = !found.has(label);
    chip.querySelector("input").checked = wanted?.has(label) ?? true;
  }
  byId("all").hidden = !wanted;
  byId("filter").hidden = !wanted && !listed().length;
  byId("threshold").value = threshold.toFixed(2);
  byId("empty").hidden = cards.length > 0;
  byId("clear").disabled = !cards.length;
  byId("download").disabled = !done.length;
}

const listed = () => [...chips.keys()].filter((label) => !chips.get(label).hidden);

// A filter is the classes that are ticked, so one that turns up later stays hidden.
function want(labels) {
  wanted = labels && new Set(labels);
  tell("");
  drawAll();
}

function addChip(label, classId) {
  const onchange = ({ target }) => {
    const others = [...(wanted ?? listed())].filter((each) => each !== label);
    const now = target.checked ? [...others, label] : others;
    want(listed().every((each) => now.includes(each)) ? null : now);
  };
  const chip = make("div", { className: "chip", hidden: true },
    make("label", {}, make("input", { type: "checkbox", onchange }), label),
    make("button", { ariaLabel: `only ${label}`, onclick: () => want([label]) }, "only"));
  paint(chip, classId);
  chips.set(label, byId("classes").appendChild(chip));
}

function show(card, result, media) {
  card.result = result;
  card.figure.style.setProperty("--shape", result.width / result.height);
  card.figure.querySelector(".stage").prepend(media);
  for (const { label, class_id } of result.detections) if (!chips.has(label)) addChip(label, class_id);
  drawAll();
}

function addCard(name) {
  const figure = byId("card").content.firstElementChild.cloneNode(true), card = { figure, name };
  figure.querySelector("b").textContent = name;
  caption(card, "waiting…");
  byId("results").prepend(figure);
  new ResizeObserver(() => card.result && drawBoxes(card)).observe(figure.querySelector(".stage"));
  cards.push(card);
  drawAll();
  return card;
}

function clearCards() {
  cards = [];
  chips.clear();
  for (const element of document.querySelectorAll("figure, .chip")) element.remove();
  want(null);
}
