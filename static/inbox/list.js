// The rows: opening, expanding and selecting them, and taking in changes without moving any.

import { byId, open, pane, parse } from "./pane.js";

export const list = byId("list");
const rows = byId("rows");
const arrivals = byId("arrivals");
const scroller = byId("selection");
const waiting = new Map(); // for each <ol> with arrivals, its rows as the server last sent them
const filling = new WeakMap();

export const mainOf = (row) => row.querySelector(".row-main");
const rowOf = (id) => rows.querySelector(`[data-id="${id}"]`);
export const currentRow = () => rows.querySelector("[aria-current]")?.closest(".row");

export function mark(row) {
  rows.querySelector("[aria-current]")?.removeAttribute("aria-current");
  if (row) mainOf(row).setAttribute("aria-current", "true");
}

export function choose(row) {
  mark(row);
  const main = mainOf(row);
  if (main.href) return open(main.href, row.dataset.id);
}

export function merge(into, html, complete) {
  const fresh = new Map([...parse(html).children].map((row) => [row.dataset.id, row]));
  const shown = new Set([...into.children].map((row) => row.dataset.id));
  for (const row of into.children) {
    const twin = fresh.get(row.dataset.id);
    if (twin || complete) update(row, twin);
  }
  waiting.set(into, { fresh, added: [...fresh.keys()].filter((id) => !shown.has(id)).length });
  if (!shown.size) admit(into);
  announce();
}

function update(row, twin) {
  const main = mainOf(row);
  const { height } = main.getBoundingClientRect();
  const before = main.innerHTML;
  if (twin) main.innerHTML = mainOf(twin).innerHTML;
  else Object.assign(main.querySelector(".row-when"), { className: "row-when", textContent: list.dataset.gone });
  // Longer words could wrap, and push the rows below from under the pointer.
  if (height && main.innerHTML !== before) Object.assign(main.style, { height: `${height}px`, overflow: "hidden" });
  row.classList.toggle("gone", !twin);
  for (const box of row.querySelectorAll(twin ? ":scope > .pick input" : ".pick input")) {
    box.disabled = !twin;
    box.checked &&= Boolean(twin);
  }
}

function admit(into) {
  const kept = new Map([...into.children].map((row) => [row.dataset.id, row]));
  into.replaceChildren(...[...waiting.get(into).fresh].map(([id, row]) => kept.get(id) ?? row));
  waiting.delete(into);
  if (rows.children.length) byId("empty")?.remove();
}

function announce() {
  const count = [...waiting].reduce((sum, [into, { added }]) => sum + (into.isConnected ? added : 0), 0);
  arrivals.hidden = !count;
  arrivals.textContent = arrivals.dataset.label.replace("{count}", count);
}

async function fill(batch) {
  const url = new URL(list.dataset.live, location.href);
  url.search = new URL(batch.dataset.batch, location.href).search;
  const response = await fetch(url);
  if (!response.ok) return;
  const latest = await response.json();
  const into = batch.querySelector(".rows");
  // A long batch shows its first rows only. Those that move up as others are decided are not new arrivals.
  merge(into, latest.rows, latest.complete || into.dataset.long === "true");
  if (into.dataset.long === "true") waiting.delete(into);
  into.dataset.long ||= String(!latest.complete);
  announce();
  for (const link of into.querySelectorAll("a")) link.search = new URL(list.dataset.live, location.href).search;
}

export const refillBatches = () => Promise.all([...rows.querySelectorAll("details[open]")].map(fill));

rows.addEventListener("toggle", ({ target }) => target.open && !filling.has(target) && fill(target), true);

rows.addEventListener("click", (event) => {
  const link = event.target.closest("a.row-main");
  const besideItem = getComputedStyle(pane()).display !== "none";
  if (!link || !besideItem || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  choose(link.closest(".row"));
});

arrivals.addEventListener("click", () => {
  for (const into of [...waiting.keys()]) admit(into);
  announce();
  byId("main").focus();
});

byId("pick-all")?.addEventListener("change", ({ target }) => {
  for (const box of rows.querySelectorAll(":scope > .row > .pick input:enabled")) box.checked = target.checked;
});

// A decision loads a new page, which should look as if the list had stayed.
const place = `scroll ${list.dataset.live}`;
addEventListener("pagehide", () => sessionStorage.setItem(place, scroller.scrollTop));

async function findOpenItem() {
  const { item, batch } = pane().dataset;
  if (!item) return;
  const details = !rowOf(item) && rowOf(`batch-${batch}`)?.querySelector("details");
  if (details) {
    filling.set(details, fill(details));
    details.open = true;
    await filling.get(details).finally(() => filling.delete(details));
  }
  if (currentRow()) return; // the reader has moved on meanwhile
  mark(rowOf(item) ?? details?.closest?.(".row"));
  scroller.scrollTop = Number(sessionStorage.getItem(place));
  currentRow()?.scrollIntoView({ block: "nearest" });
}

findOpenItem();
