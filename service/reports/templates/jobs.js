"use strict";

const PAGE = 50;
const BUSY_MS = 500;
const IDLE_MS = 2000;
const offset = Math.max(0, parseInt(new URLSearchParams(location.search).get("offset"), 10) || 0);
const table = document.getElementById("jobs");
const rows = new Map();

// The origin leaves out a key that was typed into the address, which fetch would refuse. The browser still sends it.
async function ask(path, method = "GET") {
  const reply = await fetch(location.origin + path, { method, cache: "no-store" });
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.detail);
  return body;
}

// Text that has not changed is left alone, so that a selection survives the next poll.
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function link(element, address) {
  element.hidden = !address;
  if (address) element.href = address;
}

function notify(text) {
  write(document.getElementById("notice"), text);
}

function took(job) {
  if (!job.started_at) return "";
  const seconds = Math.max(0, (job.finished_at ? new Date(job.finished_at) : new Date()) - new Date(job.started_at)) / 1000;
  return seconds < 120 ? `${seconds.toFixed(seconds < 10 ? 2 : 0)} s` : `${Math.round(seconds / 60)} min`;
}

function rowOf(job) {
  if (!rows.has(job.id)) rows.set(job.id, document.getElementById("row").content.firstElementChild.cloneNode(true));
  const row = rows.get(job.id);
  const part = (selector) => row.querySelector(selector);
  const running = job.status === "running";
  row.dataset.job = job.id;
  row.dataset.status = job.status;
  write(part(".submitted"), new Date(job.created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" }));
  write(part(".analysis"), job.analysis);
  write(part(".id"), job.id.slice(0, 8));
  write(part(".status"), job.status);
  write(part(".took"), took(job));
  write(part(".detail"), running ? `${Math.round(100 * job.progress)}% ${job.step ?? ""}` : (job.error?.detail ?? ""));
  link(part(".id"), job.links.self);
  link(part(".report"), job.links.report);
  part("progress").hidden = !running;
  part("progress").value = job.progress;
  part("button").hidden = !job.links.cancel;
  part("button").onclick = () => ask(job.links.cancel, "POST").catch((error) => notify(error.message));
  return row;
}

function show(page) {
  const body = table.tBodies[0];
  const listed = new Set(page.items.map((job) => job.id));
  for (const [id, row] of rows) {
    if (!listed.has(id) && rows.delete(id)) row.remove();
  }
  page.items.map(rowOf).forEach((row, place) => {
    if (body.rows[place] !== row) body.insertBefore(row, body.rows[place] ?? null);
  });
  table.hidden = !listed.size;
  notify(listed.size ? "" : "There are no jobs here yet.");
  link(document.getElementById("newer"), offset && `?offset=${Math.max(0, offset - PAGE)}`);
  link(document.getElementById("older"), page.next && `?offset=${offset + PAGE}`);
}

async function poll() {
  let busy = false;
  try {
    if (!document.hidden) {
      const page = await ask(`/v1/jobs?limit=${PAGE}&offset=${offset}`);
      show(page);
      busy = page.items.some((job) => job.links.cancel);
    }
  } catch (error) {
    notify(`This list is not up to date: ${error.message}`);
  }
  setTimeout(poll, busy || document.hidden ? BUSY_MS : IDLE_MS);
}

poll();
