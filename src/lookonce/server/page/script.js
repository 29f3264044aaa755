"use strict";
// Names of files and classes only ever reach the page as text nodes, never as markup.

const LOWEST_CONFIDENCE = 0.05; // asked for once, so that the slider needs no more requests
const byId = (id) => document.getElementById(id);
const slider = byId("confidence");

let model, key = "", threshold = 0, camera = null;
let cards = []; // { figure, media, name, result }, oldest first
let turn = Promise.resolve(); // photos are sent one at a time
const checkboxes = new Map(); // by class name

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const tell = (text) => { byId("status").textContent = text; };

// The same colours as in the pictures that the command line draws.
function paint(element, classId) {
  element.style.setProperty("--colour", `hsl(${108 + classId * 137.508} 95% 66%)`);
}

async function call(path, options = {}) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("the server did not answer");
  });
  const answer = await response.json().catch(() => ({ error: `error ${response.status}` }));
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

function detect(picture, name) {
  if (picture.size > model.limits.upload_bytes) {
    throw new Error(`over the limit of ${model.limits.upload_bytes / 1e6} MB; shrink it`);
  }
  const body = new FormData();
  body.append("image", picture, name);
  return call(`v1/detect?conf=${slider.min}`, { method: "POST", body });
}

async function start() {
  try {
    model = await call("v1/model");
  } catch (error) {
    if (error.status !== 401) return tell(error.message);
    byId("login").hidden = false;
    byId("key").focus();
    return tell(key ? "That key is wrong." : "This server needs its key.");
  }
  byId("login").hidden = true;
  byId("controls").disabled = false;
  if (key) byId("choose").focus();
  tell("");
  byId("about").textContent = `${model.family}, ${model.classes.length} classes`;
  byId("about").title = model.classes.join(", ");
  // The slider moves in hundredths, but starts from the model's exact threshold.
  threshold = model.confidence;
  slider.min = Math.min(LOWEST_CONFIDENCE, Math.floor(threshold * 100) / 100);
  slider.step = 0.01;
  slider.value = threshold;
  drawAll();
}

const confident = (card) => card.result?.detections.filter((each) => each.score > threshold) ?? [];
const shown = (card) => confident(card).filter((each) => checkboxes.get(each.label).checked);

function draw(card) {
  const { width, height, capped } = card.result;
  const counts = new Map();
  const boxes = shown(card).map(({ label, class_id, score, box: [x1, y1, x2, y2] }) => {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    const box = make("div", { className: "box" }, make("span", {}, `${label} ${score.toFixed(2)}`));
    Object.assign(box.style, {
      left: `${(100 * x1) / width}%`,
      top: `${(100 * y1) / height}%`,
      width: `${(100 * (x2 - x1)) / width}%`,
      height: `${(100 * (y2 - y1)) / height}%`,
    });
    box.classList.toggle("high", y1 < 0.1 * height); // these keep the label inside the picture
    box.classList.toggle("far", x1 > 0.7 * width);
    paint(box, class_id);
    return box;
  });
  card.figure.style.setProperty("--shape", width / height);
  card.figure.querySelector(".boxes").replaceChildren(...boxes.reverse()); // the best on top
  const words = [[...counts].map(([label, n]) => `${n} ${label}`).join(", ") || "nothing found"];
  if (capped && confident(card).length === card.result.detections.length) {
    words.push("the server's cap was reached");
  }
  if (!card.media.isConnected) words.push("this browser cannot show the photo itself");
  caption(card, words.join("; "));
}

function caption(card, text) {
  card.figure.querySelector("figcaption span").textContent = text;
}

function drawAll() {
  const done = cards.filter((card) => card.result);
  const found = new Set(done.flatMap(confident).map((each) => each.label));
  done.forEach(draw);
  for (const [label, checkbox] of checkboxes) {
    // While the camera runs, a class stays listed, or it would vanish under the pointer.
    if (found.has(label) || !camera) checkbox.parentElement.hidden = !found.has(label);
  }
  byId("filter").hidden = !byId("classes").querySelector("label:not([hidden])");
  byId("threshold").value = threshold.toFixed(2);
  byId("empty").hidden = cards.length > 0;
  byId("clear").disabled = !cards.length;
  byId("download").disabled = !done.length;
}

function show(card, result) {
  card.result = result;
  for (const { label, class_id } of result.detections) {
    if (checkboxes.has(label)) continue;
    checkboxes.set(label, make("input", { type: "checkbox", checked: true, onchange: drawAll }));
    const chip = make("label", { hidden: true }, checkboxes.get(label), label);
    paint(chip, class_id);
    byId("classes").append(chip);
  }
  drawAll();
}

function addCard(name, media) {
  const figure = byId("card").content.firstElementChild.cloneNode(true);
  const card = { figure, media, name };
  figure.querySelector("b").textContent = name;
  figure.querySelector(".stage").prepend(media);
  caption(card, "waiting…");
  byId("results").prepend(figure);
  cards.push(card);
  drawAll();
  return card;
}

function addPhotos(files) {
  if (!model) return;
  for (const file of files) {
    const image = make("img", { alt: file.name, src: URL.createObjectURL(file) });
    const card = addCard(file.name, image);
    const decoded = image.decode().catch(() => image.remove());
    turn = turn.then(async () => {
      await decoded;
      URL.revokeObjectURL(image.src);
      if (!cards.includes(card)) return;
      try {
        show(card, await detect(file, file.name));
      } catch (error) {
        card.figure.classList.add("failed");
        caption(card, error.message.replace(`${file.name}: `, ""));
      }
      tell(card.figure.querySelector("figcaption").textContent);
    });
  }
}

async function startCamera() {
  if (!navigator.mediaDevices) {
    return tell("Browsers offer live video only on localhost or HTTPS. On a phone, Choose photos can take one.");
  }
  const wish = { video: { facingMode: "environment", width: { ideal: 960 } } };
  const stream = await navigator.mediaDevices.getUserMedia(wish);
  if (camera) return stream.getTracks().forEach((track) => track.stop()); // pressed twice
  camera = stream;
  byId("camera").textContent = "Stop camera";
  const video = make("video", { srcObject: stream, muted: true, playsInline: true });
  await video.play();
  // Each frame is shown together with its own boxes, and the last one stays as a photo.
  const grabbed = make("canvas"), card = addCard("camera", make("canvas"));
  while (camera === stream) {
    copy(video, grabbed, video.videoWidth, video.videoHeight);
    const picture = await new Promise((done) => grabbed.toBlob(done, "image/jpeg", 0.9));
    const result = await detect(picture, "camera").catch((error) => {
      if (error.status !== 503) throw error;
    });
    if (result) {
      copy(grabbed, card.media, grabbed.width, grabbed.height);
      show(card, result);
    }
    await new Promise((done) => (result ? requestAnimationFrame(done) : setTimeout(done, 1000)));
  }
}

function copy(from, canvas, width, height) {
  Object.assign(canvas, { width, height }).getContext("2d").drawImage(from, 0, 0);
}

function stopCamera() {
  camera?.getTracks().forEach((track) => track.stop());
  camera = null;
  byId("camera").textContent = "Use camera";
}

byId("login").onsubmit = (event) => {
  event.preventDefault();
  key = byId("key").value.trim();
  start();
};
byId("choose").onclick = () => byId("files").click();
byId("files").onchange = ({ target }) => {
  addPhotos([...target.files]);
  target.value = "";
};
byId("camera").onclick = () => {
  if (camera) return stopCamera();
  startCamera().catch((error) => {
    stopCamera();
    tell(`The camera stopped: ${error.message}`);
  });
};
slider.oninput = () => {
  threshold = slider.valueAsNumber;
  drawAll();
};
byId("download").onclick = () => {
  const done = cards.filter((card) => card.result);
  const results = done.map((card) => ({ ...card.result, source: card.name, detections: shown(card) }));
  const href = URL.createObjectURL(new Blob([JSON.stringify(results, null, 2)]));
  make("a", { href, download: "detections.json" }).click();
  URL.revokeObjectURL(href);
};
byId("clear").onclick = () => {
  stopCamera();
  cards.forEach((card) => card.figure.remove());
  cards = [];
  tell("");
  drawAll();
  byId("choose").focus();
};
document.onpaste = (event) => addPhotos([...event.clipboardData.files]);
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") addPhotos([...event.dataTransfer.files]);
  });
}
start();
