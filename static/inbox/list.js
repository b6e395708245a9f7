// The rows: opening and expanding them, fetching more, and taking in changes without moving any.

import { byId, emit, open, pane, parse } from "./pane.js";

export const list = byId("list");
export const rows = byId("rows");
const arrivals = byId("arrivals");
const waiting = new Map(); // for each <ol> with arrivals, its rows as the server last sent them
const fetching = new Map(); // for each <ol>, the fetch of its next rows

export const mainOf = (row) => row.querySelector(".row-main");
const rowOf = (id) => rows.querySelector(`[data-id="${id}"]`);
export const currentRow = () => rows.querySelector("[aria-current]")?.closest(".row");
export const visibleRows = () => [...rows.querySelectorAll(".row:not(.gone)")].filter((row) => !row.closest("details:not([open])"));
const isBesidePane = () => matchMedia("(min-width: 60.01rem)").matches;

function mark(row) {
  rows.querySelector("[aria-current]")?.removeAttribute("aria-current");
  if (row) mainOf(row).setAttribute("aria-current", "true");
}

function choose(row, options) {
  mark(row);
  if (mainOf(row).href) return open(mainOf(row).href, options);
}

export async function move(step) {
  const current = currentRow();
  const within = current?.parentElement;
  const isLast = current && !current.nextElementSibling && !current.querySelector("details[open] .row");
  if (step > 0 && isLast) await showMore(within);
  if (currentRow() !== current) return; // a held key has gone on meanwhile
  const side = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const find = () => visibleRows().filter((row) => !current || current.compareDocumentPosition(row) & side).at(step > 0 ? 0 : -1);
  if (step > 0 && !find()) await showMore(rows);
  const next = find();
  if (!next) return;
  mainOf(next).focus();
  choose(next);
}

// Where the rows of the list, or of one batch, are asked for. `end` is the key at which those on screen stop.
const stateOf = (into) => (into === rows ? list : into.parentElement).dataset;

export function liveUrl(into, asked) {
  const url = new URL(list.dataset.live, location.href);
  if (into !== rows) url.search = new URL(stateOf(into).batch, location.href).search;
  for (const [name, value] of Object.entries(asked)) url.searchParams.set(name, value);
  return url;
}

export const extent = (into) => ({ end: stateOf(into).end ?? "", rows: into.children.length });

function rowsIn(html, into) {
  const found = [...parse(html).children];
  // Opened from within a batch, a request still stands beside the whole list.
  if (into !== rows) for (const row of found) mainOf(row).search = new URL(list.dataset.live, location.href).search;
  return new Map(found.map((row) => [row.dataset.id, row]));
}

function showMore(into) {
  if (stateOf(into).end === "") return;
  if (!fetching.has(into)) {
    const failed = () => (byId("offline").hidden = false);
    fetching.set(into, append(into).catch(failed).finally(() => fetching.delete(into)));
  }
  return fetching.get(into);
}

async function append(into) {
  const latest = await (await fetch(liveUrl(into, { start: stateOf(into).end ?? "", more: 1 }))).json();
  const added = [...rowsIn(latest.rows, into)].filter(([id]) => !rowOf(id));
  into.append(...added.map(([, row]) => row));
  for (const [id, row] of added) waiting.get(into)?.fresh.set(id, row);
  stateOf(into).end = latest.next;
  (into === rows ? byId("more") : into.parentElement.querySelector("[data-more]")).hidden = !latest.next;
  emit("rows-changed");
}

// `asked` is the `extent` that the answer is for.
export function merge(into, latest, asked) {
  if (asked.end !== extent(into).end) return false;
  const fresh = rowsIn(latest.rows, into);
  const shown = new Set([...into.children].map((row) => row.dataset.id));
  for (const row of into.children) {
    const twin = fresh.get(row.dataset.id);
    if (twin || !latest.next) update(row, twin);
  }
  const added = [...fresh.keys()].filter((id) => !shown.has(id)).length;
  waiting.set(into, { fresh, added, next: latest.next });
  if (!shown.size) admit(into);
  announce();
  emit("rows-changed");
  return true;
}

function update(row, twin) {
  const main = mainOf(row);
  const { height } = main.getBoundingClientRect();
  const before = main.innerHTML;
  if (twin) {
    if (main.ariaCurrent) twin.querySelector(".unread")?.remove();
    main.innerHTML = mainOf(twin).innerHTML;
    if (main.href) main.href = mainOf(twin).href;
  } else {
    for (const fact of main.querySelectorAll(".row-facts > :not(.who)")) fact.remove();
    Object.assign(main.querySelector(".row-when"), { className: "row-when", textContent: list.dataset.gone });
  }
  // Fewer words could unwrap, and pull the rows below from under the pointer.
  if (height && main.innerHTML !== before) main.style.minHeight = `${height}px`;
  row.classList.toggle("gone", !twin);
  const value = twin?.querySelector(".pick input")?.value;
  for (const box of row.querySelectorAll(twin ? ":scope > .pick input" : ".pick input")) {
    box.disabled = !twin;
    box.checked &&= box.value === value; // a tick was for the step that the row stood for then
    box.value = value ?? box.value;
  }
}

function admit(into) {
  const { fresh, next } = waiting.get(into);
  if (next && into === rows) return location.reload(); // too many for one answer, so the pages must be cut anew
  const kept = new Map([...into.children].map((row) => [row.dataset.id, row]));
  into.replaceChildren(...[...fresh].map(([id, row]) => kept.get(id) ?? row));
  waiting.delete(into);
  if (next) stateOf(into).end = next;
  if (next) into.parentElement.querySelector("[data-more]").hidden = false;
}

function announce() {
  const count = [...waiting].reduce((sum, [into, { added }]) => sum + (into.isConnected ? added : 0), 0);
  arrivals.hidden = !count;
  arrivals.textContent = arrivals.dataset.label.replace("{count}", count);
}

async function refill(into) {
  const asked = extent(into);
  const response = await fetch(liveUrl(into, asked));
  if (response.ok) merge(into, await response.json(), asked);
}

export const refillBatches = () => Promise.all([...rows.querySelectorAll("details[open][data-end] > .rows")].map(refill));

function expand(batch) {
  batch.open = true;
  const into = batch.querySelector(".rows");
  return "end" in batch.dataset ? refill(into).catch(() => {}) : showMore(into);
}

rows.addEventListener("toggle", ({ target }) => target.open && expand(target), true);

list.addEventListener("click", (event) => {
  const { target } = event;
  if (target.matches("[data-more]")) return showMore(target.closest("details").querySelector(".rows"));
  const link = target.closest("a.row-main, #more");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || !(link.id || isBesidePane())) return;
  event.preventDefault();
  if (link.id) showMore(rows);
  else choose(link.closest(".row"));
});

arrivals.addEventListener("click", () => {
  for (const into of [...waiting.keys()]) admit(into);
  announce();
  emit("rows-changed");
  byId("main").focus();
});

async function markOpenRequest() {
  const shown = pane();
  const { unit, batch } = shown.dataset;
  const details = unit && !rowOf(unit) && rowOf(`batch-${batch}`)?.querySelector("details");
  if (details) await expand(details);
  if (shown !== pane() || shown.inert) return; // the reader has moved on meanwhile
  mark(rowOf(unit) ?? details?.closest?.(".row"));
  currentRow()?.querySelector(":scope > a .unread")?.remove();
  if (currentRow()) mainOf(currentRow()).scrollIntoView({ block: "nearest" });
}

document.addEventListener("pane-shown", markOpenRequest);
document.addEventListener("pane-kept", markOpenRequest);
document.addEventListener("request-left", ({ detail }) => {
  rowOf(detail)?.remove();
  for (const { fresh } of waiting.values()) fresh.delete(detail);
  if (rows.children.length < 10) showMore(rows);
  emit("rows-changed");
});

export async function start() {
  const first = rows.firstElementChild;
  if (pane().dataset.unit || !first || !isBesidePane()) return;
  const batch = first.querySelector("details");
  if (batch) await expand(batch);
  const row = batch ? batch.querySelector(".row") : first;
  if (row && !currentRow()) choose(row, { quietly: true });
}
