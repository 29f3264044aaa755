// Drawing lines and zones with a mouse or a finger, and the options that give them.
// Points are in pixels of the frame; the constants are in pixels of the screen.
const GRAB = 16;
const SNAP = 8;
const HANDLE = 6;
const ARROW = 30;
const TEXT = 15;
const HINTS = {
  line: "Drag across the picture, or tap both ends. The arrow shows which way is forward.",
  zone: "Tap each corner and then the first again, or drag out a rectangle.",
};

const $ = (id) => document.getElementById(id);
const distance = ([x1, y1], [x2, y2]) => Math.hypot(x2 - x1, y2 - y1);
const quoted = (word) => (/^[\p{L}\p{N}_.,=@-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
/** Frame pixels to a screen pixel. */
const unit = (panel) => panel.size[0] / (panel.svg.getBoundingClientRect().width || 1);

export const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** The frame's pixel under the pointer. Near an edge, it is on that edge. */
function pointAt(panel, event) {
  const box = panel.svg.getBoundingClientRect();
  const along = (offset, length, side) =>
    offset < SNAP ? 0 : offset > length - SNAP ? side : Math.round((offset / length) * side);
  return [
    along(event.clientX - box.left, box.width, panel.size[0]),
    along(event.clientY - box.top, box.height, panel.size[1]),
  ];
}

/** A path from a line's middle to the right of someone who walks along it. */
function arrow([[x1, y1], [x2, y2]], length) {
  const scale = length / (distance([x1, y1], [x2, y2]) || 1);
  const [ax, ay] = [(x2 - x1) * scale, (y2 - y1) * scale];
  const [x, y] = [(x1 + x2) / 2 - ay, (y1 + y2) / 2 + ax];
  const barb = (side) => [x + (ay + side * ax) / 3, y + (side * ay - ax) / 3];
  return `M${[x + ay, y - ax]} L${[x, y]} M${barb(1)} L${[x, y]} L${barb(-1)}`;
}

function outline({ panel, kind, name, points }, closed) {
  const u = unit(panel);
  let d = `M${points.join(" L")}`;
  if (kind === "zone" && closed) d += " Z";
  if (kind === "line" && points.length === 2) d += arrow(points, ARROW * u);
  // The name goes on the side of the first point that has room.
  const [x, y] = points[0];
  const right = x > panel.size[0] * 0.8;
  const place = {
    x: x + (right ? -10 : 10) * u,
    y: y + (y < 2 * TEXT * u ? 1.4 * TEXT : -10) * u,
    "text-anchor": right ? "end" : "start",
  };
  return svg(
    "g",
    { class: kind },
    svg("path", { d, class: "edge" }),
    svg("path", { d }),
    ...points.map(([cx, cy]) => svg("circle", { cx, cy, r: HANDLE * u })),
    svg("text", { ...place, "font-size": TEXT * u }, name),
  );
}

export class Editor {
  panels = [];
  regions = [];
  /** The region that is being drawn. */
  draft = null;

  constructor() {
    for (const kind of Object.keys(HINTS)) $(kind).onclick = () => this.choose(kind);
    $("finish").onclick = () => this.finish();
    $("cancel").onclick = () => this.choose(this.kind);
    $("copy").onclick = () => this.copy();
    addEventListener("keydown", (event) => event.key === "Escape" && this.choose(this.kind));
    this.choose("line");
  }

  attach(panel, regions) {
    this.panels.push(panel);
    panel.svg.onpointerdown = (event) => this.press(panel, event);
    // Chromium takes a quick drag for a fling, and would spend the next tap on stopping it.
    panel.svg.addEventListener("touchstart", (event) => event.preventDefault(), { passive: false });
    new ResizeObserver(() => this.draw()).observe(panel.svg.parentElement);
    for (const region of regions) this.add({ ...region, panel });
  }

  choose(kind) {
    this.kind = kind;
    this.draft = null;
    for (const each of Object.keys(HINTS)) $(each).ariaPressed = each === kind;
    $("hint").textContent = `${HINTS[kind]} Drag a dot to move it.`;
    this.draw();
  }

  /** Follows one press until it lifts: it moves a dot, adds a point, or drags out a region. */
  press(panel, down) {
    if (down.button || !down.isPrimary) return;
    const start = pointAt(panel, down);
    const near = (point, other = start) => distance(point, other) < GRAB * unit(panel);
    if (this.draft?.panel !== panel) this.draft = null;
    const owner = !this.draft && this.regions.findLast((r) => r.panel === panel && r.points.some((p) => near(p)));
    let move;
    if (owner) {
      const index = owner.points.findIndex((point) => near(point));
      move = (point) => {
        if (owner.points.every((other, i) => i === index || `${other}` !== `${point}`)) owner.points[index] = point;
      };
    } else if (!this.draft) {
      const draft = (this.draft = { panel, kind: this.kind, name: "", points: [start] });
      move = (end) => {
        const rectangle = [start, [end[0], start[1]], end, [start[0], end[1]]];
        const points = draft.kind === "line" ? [start, end] : rectangle;
        draft.dragged = points.slice(1).every((point) => !near(point));
        draft.points = draft.dragged ? points : [start];
      };
    } else {
      const { points } = this.draft;
      if (near(points[0]) || near(points.at(-1))) return this.finish();
      points.push(start);
      move = (point) => points.splice(-1, 1, point);
    }
    panel.svg.setPointerCapture(down.pointerId);
    panel.svg.onpointermove = (event) => {
      if (event.pointerId === down.pointerId) move(pointAt(panel, event));
      this.draw();
    };
    panel.svg.onpointerup = panel.svg.onpointercancel = () => {
      panel.svg.onpointermove = panel.svg.onpointerup = panel.svg.onpointercancel = null;
      if (this.draft?.dragged || this.draft?.kind === "line") this.finish();
    };
    this.draw();
  }

  get complete() {
    return this.draft?.points.length >= (this.kind === "line" ? 2 : 3);
  }

  finish() {
    if (!this.complete) return;
    const region = this.draft;
    this.draft = null;
    for (let n = 1; !region.name; n++) {
      if (!this.regions.some(({ name }) => name === `${region.kind}${n}`)) region.name = `${region.kind}${n}`;
    }
    this.add(region);
  }

  /** Why `region` cannot have this name, or nothing. */
  objection(region, name) {
    const twin = (r) => r !== region && r.panel === region.panel && r.kind === region.kind && r.name === name;
    if (!name || /\p{C}|@\d+$/u.test(name)) return "Give a name, which may not end in @ and a number.";
    return this.regions.some(twin) ? `Another ${region.kind} has this name.` : "";
  }

  add(region) {
    this.regions.push(region);
    const row = fromTemplate("region");
    const input = row.querySelector("input");
    row.classList.add(region.kind);
    input.value = region.name;
    input.oninput = () => {
      input.setCustomValidity(this.objection(region, input.value.trim()));
      if (input.reportValidity()) region.name = input.value.trim();
      this.draw();
    };
    input.onblur = () => {
      input.value = region.name;
      input.setCustomValidity("");
    };
    row.querySelector(".reverse").onclick = () => {
      region.points.reverse();
      this.draw();
    };
    row.querySelector(".delete").onclick = () => {
      this.regions = this.regions.filter((other) => other !== region);
      row.remove();
      this.draw();
    };
    $("regions").append(row);
    this.draw();
  }

  draw() {
    for (const panel of this.panels) {
      const own = [...this.regions, this.draft].filter((region) => region?.panel === panel);
      panel.svg.setAttribute("viewBox", `0 0 ${panel.size.join(" ")}`);
      panel.svg.replaceChildren(...own.map((region) => outline(region, region !== this.draft || region.dragged)));
    }
    const option = ({ panel, kind, name, points }) =>
      `--${kind} ${quoted(`${name}${panel.number ? `@${panel.number}` : ""}=${points}`)}`;
    $("options").value = this.regions.map(option).join(" ");
    $("copy").disabled = !this.regions.length;
    $("copy").textContent = "Copy";
    $("drafting").hidden = this.draft?.kind !== "zone";
    $("finish").disabled = !this.complete;
  }

  async copy() {
    try {
      await navigator.clipboard.writeText($("options").value);
      $("copy").textContent = "Copied";
    } catch {
      $("options").select();
      $("copy").textContent = "The browser refused; copy the selected text";
    }
  }
}
