// Fetches each source's newest picture and counts, and shows them.
import { Editor, fromTemplate } from "./regions.js";

const POLL_MILLISECONDS = 60;
const $ = (id) => document.getElementById(id);
const editor = new Editor();
const panels = new Map();
let version = 0;
let key = "";

function addPanel(facts) {
  const figure = fromTemplate("panel");
  figure.style.order = facts.number ?? 0;
  $("panels").append(figure);
  const panel = { figure, svg: figure.querySelector("svg"), number: facts.number, size: facts.size };
  panels.set(facts.key, panel);
  editor.attach(panel, facts.regions);
  return panel;
}

function showPanel(facts) {
  const panel = panels.get(facts.key) ?? addPanel(facts);
  const part = (selector) => panel.figure.querySelector(selector);
  if (`${panel.size}` !== `${facts.size}`) {
    panel.size = facts.size;
    editor.draw();
  }
  part(".stage").style.setProperty("--shape", facts.size[0] / facts.size[1]);
  part("img").src = facts.picture;
  part("b").textContent = (facts.number ? `${facts.number}. ` : "") + facts.source;
  part("time").textContent = `${facts.size.join("×")}, at ${facts.time.toFixed(1)} s`;
  const cell = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  part("dl").replaceChildren(...facts.counts.flatMap(([name, text]) => [cell("dt", name), cell("dd", text)]));
}

function say(text) {
  if ($("status").textContent !== text) $("status").textContent = text;
}

async function poll() {
  const paused = $("pause").ariaPressed === "true";
  if (paused) {
    say("The picture is paused. The run goes on.");
    return setTimeout(poll, POLL_MILLISECONDS);
  }
  let answer, state;
  try {
    const headers = key ? { Authorization: `Bearer ${key}` } : {};
    answer = await fetch(`state?after=${version}`, { headers });
    state = await answer.json();
  } catch {
    state = { panels: [], ended: true };
  }
  $("login").hidden = answer?.status !== 401;
  if (answer?.status === 401) return say(key ? "That is not the API key." : "Give the API key.");
  if (state.error) return say(state.error);
  version = state.version;
  state.panels.forEach(showPanel);
  if (state.ended) return say("The run has ended. You can still draw on its last picture.");
  say(panels.size ? "Running" : "Waiting for the first picture…");
  setTimeout(poll, POLL_MILLISECONDS);
}

$("pause").onclick = () => ($("pause").ariaPressed = $("pause").ariaPressed !== "true");
$("login").onsubmit = (event) => {
  event.preventDefault();
  key = $("key").value;
  poll();
};
poll();
