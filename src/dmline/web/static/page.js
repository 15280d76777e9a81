// Payloads are untrusted. They reach the page only through textContent and fillText.
"use strict";

const KINDS = {
  good: ["Good", "good"], no_read: ["No read", "warn"], partial: ["Partial", "warn"], mismatch: ["Mismatch", "bad"],
  duplicate: ["Duplicate", "bad"], fault: ["Fault", "bad"], gap: ["Gap", "none"], late_read: ["Late read", "none"],
};
const REASONS = {
  past_repair: "Too damaged to correct", no_finder: "Finder pattern not legible", bad_message: "Not a valid message",
  no_symbol: "No symbol in view", camera_lost: "Camera lost", no_worker: "No worker is running",
  worker_lost: "A worker stopped answering", bus_down: "Redis is down", overflow: "The station fell behind",
  stale: "The station fell behind", no_frames: "No frames arrived", journal_failed: "The journal cannot be written",
};
const CONTROLS = { 4: "<EOT>", 29: "<GS>", 30: "<RS>" };

const byId = (id) => document.getElementById(id);
const thumbnails = new Map();
let camera = "";

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function show(id, text, tone = "") {
  Object.assign(byId(id), { textContent: text, className: tone });
}

// A list is rebuilt only when it changes, so that text can be selected and copied.
function fill(id, items, render) {
  const key = JSON.stringify(items);
  if (byId(id).key !== key) byId(id).replaceChildren(...items.map(render));
  byId(id).key = key;
}

const visible = (text) => text.replace(/[\p{Cc}\p{Cf}]/gu, (char) => {
  const point = char.codePointAt(0);
  return CONTROLS[point] ?? `<${point.toString(16).toUpperCase().padStart(2, "0")}>`;
});
const clock = (event) => element("time", "", new Date(event.time * 1000).toLocaleTimeString([], { hour12: false }));
const why = (event) => REASONS[event.reason] ?? event.reason?.replaceAll("_", " ") ?? "";

async function ask(path, query = {}) {
  const headers = sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
  const response = await fetch(`${path}?${new URLSearchParams({ camera, ...query })}`, { headers });
  byId("login").hidden = response.status !== 403;
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

function eventRow(event) {
  const [label, tone] = KINDS[event.kind];
  const body = element("span", "", ...event.texts.map((text) => element("div", "payload", visible(text))));
  const notes = [event.more && `and ${event.more} more`, why(event), event.frames && `${event.frames} frames`];
  body.append(element("small", "", notes.filter(Boolean).join(", ")));
  const grade = Object.assign(element("small", "", event.grade ?? ""), { title: "Print quality" });
  return element("li", tone, clock(event), element("span", "kind", label), body, grade);
}

function failureCard(event) {
  const image = Object.assign(new Image(), { alt: "The unread mark" });
  if (!thumbnails.has(event.id)) thumbnails.set(event.id, ask("thumbnail", { id: event.id }).then((r) => r.text()));
  if (thumbnails.size > 50) thumbnails.delete(thumbnails.keys().next().value);
  thumbnails.get(event.id).then((jpeg) => (image.src = `data:image/jpeg;base64,${jpeg}`), () => thumbnails.delete(event.id));
  return element("li", "", image, element("div", "", why(event) || KINDS[event.kind][0], clock(event)));
}

function aidCard(aid) {
  const bar = element("i", "");
  bar.style.width = `${aid.share * 100}%`;
  return element("div", aid.level, element("h2", "", aid.name), element("b", "", aid.value),
    element("div", "gauge", bar), element("small", "", aid.advice));
}

function cameraButton([name, current]) {
  return Object.assign(element("button", "", name), { ariaCurrent: String(current), onclick: () => (camera = name) });
}

async function updateFigures() {
  const figures = await (await ask("figures")).json();
  const { good = 0, ...others } = figures.totals;
  const rejects = Object.values(others).reduce((sum, count) => sum + count, 0);
  const rate = figures.read_rate;
  show("state", ...(figures.ready ? ["Reading", "good"] : ["Not ready", "warn"]));
  if (rate === null) show("rate", "–");
  else show("rate", `${(rate * 100).toFixed(1)} %`, rate >= 0.99 ? "good" : rate >= 0.9 ? "warn" : "bad");
  show("pace", figures.parts_a_minute.toFixed(0));
  show("parts", `${(good + rejects).toLocaleString()} since the start`);
  show("rejects", rejects.toLocaleString());
  show("kinds", Object.entries(others).map(([kind, n]) => `${n} ${KINDS[kind][0].toLowerCase()}`).join(", ") || "since the start");
  show("dropped", figures.dropped.toLocaleString(), figures.dropped ? "warn" : "");
  show("frames", `${figures.frames.toLocaleString()} handled`);
  fill("cameras", figures.cameras.map((name) => [name, name === figures.camera]), cameraButton);
  fill("aids", figures.aids, aidCard);
  fill("events", figures.events, eventRow);
  fill("failures", figures.failures, failureCard);
}

function drawTrack(pen, track, scale) {
  const points = track.corners.map(([x, y]) => [x * scale, y * scale]);
  const colour = getComputedStyle(document.body).getPropertyValue(track.text === null ? "--warn" : "--good");
  const unit = Math.max(pen.canvas.width / 1280, 0.6);
  Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: 3 * unit, lineJoin: "round" });
  pen.beginPath();
  points.forEach((point) => pen.lineTo(...point));
  pen.closePath();
  pen.stroke();
  const text = track.text === null ? "unread" : visible(track.text);
  const label = `#${track.track} ${text.length > 24 ? `${text.slice(0, 23)}…` : text}`;
  pen.font = `600 ${18 * unit}px ui-monospace, monospace`;
  const width = pen.measureText(label).width + 14 * unit;
  const middle = points.reduce((sum, [x]) => sum + x, 0) / 4;
  const left = Math.max(0, Math.min(middle - width / 2, pen.canvas.width - width));
  const top = Math.max(0, Math.min(...points.map(([, y]) => y)) - 38 * unit);
  pen.beginPath();
  pen.roundRect(left, top, width, 28 * unit, 5 * unit);
  pen.fill();
  pen.fillStyle = "#08110d";
  pen.fillText(label, left + 7 * unit, top + 20 * unit);
}

async function updatePicture() {
  const picture = await (await ask("picture")).json();
  if (!picture) return;
  const image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${picture.jpeg}` });
  await image.decode();
  const pen = Object.assign(byId("picture"), { width: image.width, height: image.height }).getContext("2d");
  pen.drawImage(image, 0, 0);
  picture.tracks.forEach((track) => drawTrack(pen, track, image.width / picture.width));
  Object.assign(byId("notice"), { hidden: picture.age_s < 2, textContent: `This frame is ${Math.round(picture.age_s)} s old` });
}

// A hidden tab asks for nothing, so the station does nothing for it.
async function repeat(update, pauseMs) {
  for (;;) {
    try {
      if (!document.hidden) await update();
    } catch {
      const text = byId("login").hidden ? "The station does not answer" : "Locked";
      show("state", text, "bad");
      Object.assign(byId("notice"), { hidden: false, textContent: text });
      await new Promise((resume) => setTimeout(resume, 1000));
    }
    await new Promise((resume) => setTimeout(resume, pauseMs));
  }
}

const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) {
  sessionStorage.token = given;
  history.replaceState(null, "", location.pathname);
}
byId("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = byId("token").value;
};
repeat(updateFigures, 500);
repeat(updatePicture, 70);
