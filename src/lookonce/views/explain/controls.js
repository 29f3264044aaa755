// The state, and the controls that change it.

const state = { conf: Math.max(DATA.conf, DATA.lowestConf), iou: DATA.iou, shownClass: null, chosenStep: 1 };
const on = (id, event, action) => byId(id).addEventListener(event, action);
const options = (texts) => texts.map((text) => element("option", text));

// Shows only the passages that are true of this model and this head.
function showPassages(head) {
  const shared = head?.shared_classes, anchors = head?.anchors.length;
  const holds = {
    "heads": head, "scales": heads.length > 1, "edges": head?.fields.includes("left"),
    "shared": shared, "anchors": anchors, "centres": shared || anchors,
    "objectness": objectness, "scores-only": !objectness, "darknet-fields": head?.fields.includes("to"),
  };
  for (const part of document.querySelectorAll("[data-needs]")) part.hidden = !holds[part.dataset.needs];
}

function chooseCell(cell, object) {
  state.cell = cell;
  showPassages(cell?.head);
  if (!cell) return;
  object ??= state.steps.findIndex(({ k }) => candidatesOf(cell).includes(k));
  byId("object").selectedIndex = object + 1;
  byId("head").selectedIndex = heads.indexOf(cell.head);
  for (const show of [showGrid, showCell, showMaps, showAnchors]) show(state);
}

// The cell at a point that is given in fractions of the input; beyond it, the nearest.
function cellUnder(head, x, y) {
  const within = (fraction, count) => Math.min(Math.max(Math.floor(fraction * count), 0), count - 1);
  return { head, row: within(y, head.rows), column: within(x, head.columns) };
}

function moveCell(head, across, down) {
  const { head: old, row, column } = state.cell;
  chooseCell(cellUnder(head, (column + across + 0.5) / old.columns, (row + down + 0.5) / old.rows));
}

// The choice outlives a threshold that leaves fewer steps. Infinity is the result, however many.
function chooseStep(step) {
  state.chosenStep = step > state.steps.length ? Infinity : Math.max(step, 0);
  showStep();
}

function showStep() {
  const last = state.steps.length + 1;
  state.step = Math.min(state.chosenStep, last);
  Object.assign(byId("step"), { max: last, value: state.step });
  byId("step-value").textContent = state.step === last ? "result" : `${state.step} of ${last - 1}`;
  // Truly disabled, a button would lose the keyboard's focus.
  byId("back").ariaDisabled = state.step === 0;
  byId("next").ariaDisabled = state.step === last;
  showNms(state);
}

function applyThresholds() {
  Object.assign(state, suppress(state.conf, state.iou));
  for (const id of ["conf", "iou"]) {
    byId(id).value = state[id];
    byId(`${id}-value`).textContent = Number(state[id].toFixed(3));
  }
  byId("object").replaceChildren(...options(["none", ...state.steps.map(titleOf)]));
  byId("object").options[0].disabled = true;
  showPipeline(state);
  chooseCell(state.cell);
  showStep();
}

on("object", "change", ({ target }) => {
  const object = target.selectedIndex - 1;
  chooseCell(ownerOf(state.steps[object].k), object);
});
on("head", "change", ({ target }) => moveCell(heads[target.selectedIndex], 0, 0));
on("grid", "click", ({ target, offsetX, offsetY }) =>
  chooseCell(cellUnder(state.cell.head, offsetX / target.clientWidth, offsetY / target.clientHeight)));
on("grid", "keydown", (event) => {
  const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!move || event.altKey || event.metaKey) return;
  event.preventDefault();
  moveCell(state.cell.head, ...move);
});
on("shown-class", "change", ({ target }) => {
  state.shownClass = target.selectedIndex ? target.selectedIndex - 1 : null;
  showMaps(state);
});
for (const id of ["conf", "iou"]) {
  on(id, "input", ({ target }) => {
    state[id] = target.valueAsNumber;
    applyThresholds();
  });
}
on("step", "input", ({ target }) => chooseStep(target.valueAsNumber));
on("back", "click", () => chooseStep(state.step - 1));
on("next", "click", () => chooseStep(state.step + 1));
addEventListener("resize", () => {
  chooseCell(state.cell);
  showCandidates();
  showNms(state);
});

document.querySelector("h1").textContent = document.title;
byId("family").textContent = DATA.family;
byId("count").textContent = whole(candidates.length);
byId("head").append(...options(heads.map(() => "")));
byId("shown-class").append(...options(["each cell's best", ...DATA.classes]));
byId("conf").min = DATA.lowestConf;
if (DATA.lowestConf > 0.01) {
  byId("floor").textContent = `Below ${DATA.lowestConf} there are too many boxes to step through.`;
}
if (heads.length) state.cell = ownerOf(contenders[0]?.k ?? bestOf(candidates, bestScore));
applyThresholds();
showCandidates();
document.body.dataset.ready = "";
