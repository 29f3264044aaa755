"use strict";
// The key, the queue of photos, the camera and the controls.

const AT_ONCE = 3; // so that one request that hangs does not hold up the rest
const slider = byId("confidence");

let queue = [], sending = 0, locked = true;

function askForKey(why) {
  locked = byId("controls").disabled = true;
  byId("login").hidden = false;
  byId("key").select();
  tell(why);
}

async function start() {
  const first = !model;
  byId("reconnect").hidden = true;
  try {
    model = await call("v1/model");
  } catch (error) {
    if (error.status === 401) return askForKey(key ? "That key is wrong." : "This server needs its key.");
    byId("reconnect").hidden = false;
    return tell(`Not connected: ${error.message}.`);
  }
  byId("login").hidden = true;
  locked = byId("controls").disabled = false;
  if (key) byId("choose").focus();
  tell("");
  byId("about").textContent = `${model.family}, ${model.classes.length} classes`;
  byId("about").title = model.classes.join(", ");
  // The slider moves in hundredths, but starts from the model's exact threshold.
  if (first) threshold = model.confidence;
  Object.assign(slider, { min: lowestConfidence(), step: 0.01, value: threshold });
  drawAll();
  sendQueued();
}

function addPhotos(files) {
  for (const file of files) enqueue(addCard(file.name), file);
}

function enqueue(card, file) {
  card.figure.classList.remove("failed");
  card.figure.querySelector("button").hidden = true;
  caption(card, "waiting…");
  queue.push([card, file]);
  sendQueued();
}

function sendQueued() {
  while (!locked && queue.length && sending < AT_ONCE) {
    sending++;
    send(...queue.shift()).finally(() => {
      sending--;
      sendQueued();
    });
  }
}

async function send(card, file) {
  try {
    const { preview, ...result } = await detect(file, file.name, true);
    if (cards.includes(card)) show(card, result, make("img", { alt: file.name, src: preview }));
  } catch (error) {
    if (!cards.includes(card)) return;
    if (error.status === 401) {
      askForKey("The server no longer takes this key.");
      return enqueue(card, file);
    }
    card.figure.classList.add("failed");
    caption(card, error.message.replace(`${file.name}: `, ""));
    const hidden = [400, 413].includes(error.status); // the same file would fail again
    Object.assign(card.figure.querySelector("button"), { hidden, onclick: () => enqueue(card, file) });
  }
  if (!locked && cards.includes(card)) tell(card.figure.querySelector("figcaption p").textContent);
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
  const grabbed = make("canvas"), frame = make("canvas"), card = addCard("camera");
  while (camera === stream) {
    copy(video, grabbed, video.videoWidth, video.videoHeight);
    const picture = await new Promise((done) => grabbed.toBlob(done, "image/jpeg", 0.9));
    const result = await detect(picture, "camera", false).catch((error) => {
      if (error.status !== 503) throw error;
    });
    if (result && cards.includes(card)) {
      copy(grabbed, frame, grabbed.width, grabbed.height);
      show(card, result, frame);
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
  const typed = byId("key").value.trim(), odd = typed.match(/[^!-~]/u)?.[0];
  if (odd) return askForKey(`That key has «${odd}», but keys hold only ASCII letters, digits and signs.`);
  key = typed;
  start();
};
byId("reconnect").onclick = start;
byId("choose").onclick = () => byId("files").click();
byId("files").onchange = ({ target }) => {
  addPhotos([...target.files]);
  target.value = "";
};
byId("camera").onclick = () => {
  if (camera) return stopCamera();
  startCamera().catch((error) => {
    stopCamera();
    if (error.status === 401) askForKey("The server no longer takes this key.");
    else tell(`The camera stopped: ${error.message}`);
  });
};
slider.oninput = () => {
  threshold = slider.valueAsNumber;
  drawAll();
};
byId("all").onclick = () => {
  want(null);
  slider.focus();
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
  queue = [];
  clearCards();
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
