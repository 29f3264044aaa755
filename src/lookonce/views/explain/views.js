// Each part of the page, drawn from the state. Names only ever become text nodes.

const byId = (id) => document.getElementById(id);
const whole = (number) => number.toLocaleString("en");
const counted = (n, one, many = `${one}s`) => `${whole(n)} ${n === 1 ? one : many}`;
const short = (value) => (Math.abs(value) < 9.995 ? value.toFixed(2) : value.toFixed(1));
const firstFew = (texts, n) => texts.slice(0, n).join(", ") + (texts.length > n ? ", …" : "");
const titleOf = ({ classId, score }) => `${DATA.classes[classId]} ${score.toFixed(2)}`;
const colourOf = (k) => DATA.colours[bestClass[k]];
const MAX_CLASSES_AT_ONCE = 20, TOP_CLASSES = 6;
const HEAT = [255, 214, 64], DROPPED = [255, 110, 100];

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function keyed(colour, text) {
  const swatch = element("span");
  swatch.className = "swatch";
  swatch.style.background = css(colour);
  return element("span", swatch, text);
}
const className = (classId) => keyed(DATA.colours[classId], DATA.classes[classId]);

function fillTable(id, headings, rows, current) {
  const line = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, cell)));
  const body = element("tbody", ...rows.map((cells) => line("td", cells)));
  body.rows[current]?.setAttribute("aria-current", "true");
  byId(id).replaceChildren(element("thead", line("th", headings)), body);
}

function drawObjects(picture, objects, styleOf) {
  for (const each of objects) picture.outline(inputBox(each.k), DATA.colours[each.classId], styleOf(each));
  picture.label(objects.map((each) => ({ box: inputBox(each.k), text: titleOf(each), colourId: each.classId })));
}

function showPipeline({ entered, steps }) {
  const stages = [
    [DATA.transform.image.join("×"), "picture"],
    [DATA.transform.input.join("×"), "input"],
    ...(heads.length ? [[heads.map((h) => h.shape.join("×")).join(", "), "rows × columns × numbers"]] : []),
    [whole(candidates.length), "candidate boxes"],
    [whole(entered.length), "above the threshold"],
    [whole(steps.length), "left after NMS"],
  ];
  byId("pipeline").replaceChildren(...stages.map(([n, what]) => element("li", element("b", n), what)));
}

function showGrid({ cell, steps }) {
  const picture = new Picture(byId("grid"), 0.25);
  const isHere = ({ k }) => ownerOf(k).head === cell.head, here = steps.filter(isHere);
  const owners = new Map(here.toReversed().map((each) => [`${cellBox(ownerOf(each.k))}`, each]));
  for (const { k, classId } of owners.values()) { // each cell once, in its best object's colour
    picture.fill(cellBox(ownerOf(k)), DATA.colours[classId], ownerOf(k).head.columns > 12 ? 0.8 : 0.45);
  }
  picture.grid(cell, 0.45);
  const owned = steps.filter(({ k }) => candidatesOf(cell).includes(k));
  for (const { k, classId } of owned.slice(0, 2)) picture.fill(inputBox(k), DATA.colours[classId], 0.15);
  drawObjects(picture, [...here, ...steps.filter((each) => !isHere(each))], (each) =>
    (isHere(each) ? { width: 2 } : { width: 1.5, dashed: true }));
  for (const { k, classId } of here) picture.dot(centreOf(inputBox(k)), DATA.colours[classId]);
  const holds = firstFew(owned.map(titleOf), 3) || "no object";
  byId("place").textContent = `Row ${cell.row}, column ${cell.column} owns ${holds}`;
  heads.forEach((head, n) => {
    const count = steps.filter(({ k }) => ownerOf(k).head === head).length;
    byId("head").options[n].text = `${head.rows}×${head.columns} cells, ${counted(count, "object")}`;
  });
}

function showCell({ cell }) {
  const boxes = candidatesOf(cell), [left, top] = cellBox(cell), [across, down] = sizeOf(cellBox(cell));
  const rows = boxes.map((k, index) => {
    const [x, y] = centreOf(inputBox(k)), [width, height] = sizeOf(inputBox(k));
    const numbers = [(x - left) / across, (y - top) / down, height / inputHeight, width / inputWidth];
    if (objectness) numbers.unshift(objectness[k]);
    return [index + 1, ...numbers.map(short), className(bestClass[k]), short(bestScore(k))];
  });
  const headings = ["box", ...(objectness ? ["pc"] : []), "bx", "by", "bh", "bw", "class", "score"];
  fillTable("decoded", headings, rows, boxes.indexOf(bestOf(boxes, bestScore)));

  byId("depth").textContent = whole(cell.head.depth);
  const wereOpen = [...byId("vector").querySelectorAll("details")].map((each) => each.open);
  byId("vector").replaceChildren(...vectorOf(cell).flatMap(({ title, entries }) =>
    [...(title ? [element("h4", title)] : []), ...vectorPart(entries)]));
  byId("vector").querySelectorAll("details").forEach((each, n) => { each.open = wereOpen[n]; });
}

// With many classes, the fields and the highest few come first, and all of them on request.
function vectorPart(entries) {
  const isClass = ([, , classId]) => classId !== undefined;
  const ranked = entries.filter(isClass).sort((a, b) => b[1] - a[1]);
  const tiles = (some) => element("ol", ...some.map((entry) => {
    const [name, value, classId] = entry, tile = element("li", name, element("b", short(value)));
    tile.title = value.toPrecision(5);
    if (!isClass(entry)) tile.className = "field";
    if (entry === ranked[0]) {
      Object.assign(tile.style, { background: css(DATA.colours[classId]), color: css(DATA.textColours[classId]) });
    }
    return tile;
  }));
  if (ranked.length <= MAX_CLASSES_AT_ONCE) return [tiles(entries)];
  const summary = element("summary", `These are the highest ${TOP_CLASSES} of ${ranked.length} classes. Show all, in order`);
  return [
    tiles([...entries.filter((entry) => !isClass(entry)), ...ranked.slice(0, TOP_CLASSES)]),
    element("details", summary, tiles(entries.filter(isClass))),
  ];
}

function showMaps({ cell, shownClass }) {
  const confidence = new Picture(byId("confidence"), 0.7), classes = new Picture(byId("classes"), 0.7);
  const classOf = (k) => shownClass ?? bestClass[k], peaks = new Map();
  for (const each of cellsOf(cell.head)) {
    const boxes = candidatesOf(each);
    confidence.fill(cellBox(each), HEAT, Math.max(...boxes.map((k) => objectness?.[k] ?? bestScore(k))));
    const best = bestOf(boxes, (k) => scoreOf(k, classOf(k))), classId = classOf(best);
    const score = scoreOf(best, classId);
    classes.fill(cellBox(each), DATA.colours[classId], Math.sqrt(score)); // weak ones still show
    peaks.set(classId, Math.max(score, peaks.get(classId) ?? 0));
  }
  for (const picture of [confidence, classes]) picture.grid(cell, 0.15);
  const strongest = [...peaks].sort((a, b) => b[1] - a[1]).filter(([, peak], n) => !n || peak > 0.01);
  byId("legend").replaceChildren(...strongest.slice(0, 8).map(([classId, score]) =>
    keyed(DATA.colours[classId], titleOf({ classId, score }))));
}

function showAnchors({ cell }) {
  const picture = new Picture(byId("anchors"), 0.55), { anchors, fields } = cell.head;
  const boxes = candidatesOf(cell), best = bestOf(boxes, bestScore), [x, y] = centreOf(cellBox(cell));
  const sides = (size) => size.map(Math.round).join("×");
  picture.grid(cell, 0.15);
  const rows = boxes.map((k, index) => {
    const colour = DATA.colours[index], box = inputBox(k), anchor = anchors[index];
    if (anchor) {
      const [across, down] = anchor.map((side) => side / 2);
      picture.outline([x - across, y - down, x + across, y + down], colour, { width: 1.5, dashed: true });
    } else if (fields.includes("left")) {
      for (const end of [[box[0], y], [x, box[1]], [box[2], y], [x, box[3]]]) {
        picture.line([x, y], end, WHITE, { dashed: true });
      }
    }
    picture.outline(box, colour, { width: k === best ? 4 : 1.5 });
    const sizes = [...(anchor ? [anchor] : []), sizeOf(box)].map(sides);
    return [keyed(colour, index + 1), ...sizes, short(bestScore(k))];
  });
  picture.label(boxes.map((k, index) => ({ box: inputBox(k), text: `${index + 1}`, colourId: index })));
  const headings = ["box", ...(anchors.length ? ["anchor"] : []), "predicted", "score"];
  fillTable("shapes", headings, rows, boxes.indexOf(best));
  byId("shapes").createCaption().textContent = "Width × height, in input pixels";
}

function showCandidates() {
  const alike = new Picture(byId("candidates"), 0.6), weighted = new Picture(byId("weighted"), 0.6);
  const alpha = Math.min(0.7, 9 / Math.sqrt(candidates.length));
  for (const k of candidates.toSorted((a, b) => bestScore(a) - bestScore(b))) {
    const score = bestScore(k);
    alike.outline(inputBox(k), WHITE, { width: 0.6, alpha });
    weighted.outline(inputBox(k), colourOf(k), { width: 0.6 + 3 * score, alpha: Math.sqrt(score) });
  }
}

// Step 0 is the threshold alone, step n keeps the nth box, and the one after the last is the result.
function showNms({ entered, steps, step }) {
  const picture = new Picture(byId("nms"), 0.5), kept = steps.slice(0, step), now = steps[step - 1];
  const waiting = steps.slice(step).flatMap((each) => [each, ...each.dropped]);
  for (const { k, classId } of waiting) picture.outline(inputBox(k), DATA.colours[classId], { width: 1 });
  if (now) picture.fill(inputBox(now.k), DATA.colours[now.classId], 0.2);
  for (const { k } of now?.dropped ?? []) picture.outline(inputBox(k), DROPPED, { dashed: true });
  drawObjects(picture, now ? [now, ...kept.slice(0, -1)] : kept, () => ({ width: 3.5 }));

  const boxes = (list) => counted(list.length, "box", "boxes");
  let story = `Done: ${counted(steps.length, "object")} from ${boxes(entered)}.`;
  if (step === 0) {
    story = `The score's threshold leaves ${boxes(entered)}. A box counts once for each class that passes.`;
  } else if (now) {
    const overlaps = now.dropped.map((other) => iouOf(now.box, other.box).toFixed(2));
    const twins = now.dropped.some((other) => other.classId !== now.classId);
    const kind = twins ? "of its class, or that give the same object another class" : "of its class";
    const drops = overlaps.length ? `That drops ${boxes(overlaps)} ${kind} (IoU ${firstFew(overlaps, 6)}).`
      : "No other box of its class overlaps it enough to be dropped.";
    const cut = now.cut ? " It is a second label for an object, so its score was cut." : "";
    story = `Keep the best that is left, ${titleOf(now)}.${cut} ${drops} Still waiting: ${whole(waiting.length)}.`;
  }
  byId("story").textContent = story;
  const rows = kept.map(({ k, classId, score, dropped }) =>
    [className(classId), score.toFixed(3), Array.from(imageBox(k), Math.round).join(", "), dropped.length]);
  fillTable("kept", ["kept", "score", "x1, y1, x2, y2", "drops"], rows, step - 1);
  byId("kept").parentElement.scrollTop = now ? byId("kept").offsetHeight : 0;
}
