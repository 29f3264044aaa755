"use strict";
// Asking the server. Every failure becomes an Error that says its cause, with any HTTP `status`.

const LOWEST_CONFIDENCE = 0.05; // asked for once, so that the slider needs no more requests
const PATIENCE_MS = 20_000, SLOWEST_BYTES_PER_MS = 100;

let model, key = "";

const failure = (message, status) => Object.assign(new Error(message), { status });
const lowestConfidence = () => Math.min(LOWEST_CONFIDENCE, Math.floor(model.confidence * 100) / 100);

async function call(path, options = {}, bytes = 0) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const patience = PATIENCE_MS + bytes / SLOWEST_BYTES_PER_MS, giveUp = new AbortController();
  const timer = setTimeout(() => giveUp.abort(), patience);
  let response, answer;
  try {
    response = await fetch(path, { ...options, headers, signal: giveUp.signal });
    answer = await response.json();
  } catch {
    if (giveUp.signal.aborted) throw failure(`the server gave no answer in ${Math.round(patience / 1000)} s`);
    if (!response) throw failure("the server could not be reached");
    throw failure(`the answer (status ${response.status}) was not lookonce's`, response.status);
  } finally {
    clearTimeout(timer);
  }
  if (!response.ok) throw failure(answer.error ?? `status ${response.status}`, response.status);
  return answer;
}

async function detect(picture, name, preview) {
  if (picture.size > model.limits.upload_bytes) {
    throw failure(`over the limit of ${model.limits.upload_bytes / 1e6} MB; shrink it`, 413);
  }
  // Read here, or a file that has gone would look like a server that has.
  const bytes = await picture.arrayBuffer().catch(() => {
    throw failure("could not be read; is it a folder, or was it moved?", 400);
  });
  const body = new FormData();
  body.append("image", new Blob([bytes]), name);
  const query = `conf=${lowestConfidence()}&preview=${preview}`;
  return call(`v1/detect?${query}`, { method: "POST", body }, picture.size);
}
