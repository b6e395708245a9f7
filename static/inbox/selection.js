// Ticking rows: a range, a batch less some of its items, and what they come to.

import { rows, visibleRows } from "./list.js";
import { byId } from "./pane.js";

const form = byId("selection");
const boxOf = (row) => row?.querySelector(":scope > .pick input:enabled");
const itemsOf = (row) => [...row.querySelectorAll(".row .row")].map(boxOf).filter(Boolean);
const known = new WeakSet(); // the items of batches whose ticks are the reader's own
let anchor = null;
let asked = "";
let timer;

export function tick(row, on = !boxOf(row)?.checked) {
  if (!boxOf(row)) return;
  for (const box of [boxOf(row), ...itemsOf(row)]) box.checked = on;
  anchor = row;
  changed();
}

// A ticked batch stands for all its items, shown or not, so those that are unticked are sent as left out.
function chosen() {
  const pick = [...rows.querySelectorAll(".pick :checked")].map((box) => box.value);
  const batches = [...rows.children].filter((row) => boxOf(row)?.checked);
  const skip = batches.flatMap(itemsOf).filter((box) => !box.checked);
  return { pick: pick.join(" "), skip: skip.map((box) => box.value).join(" ") };
}

function changed() {
  for (const row of [...rows.children].filter(boxOf)) {
    const items = itemsOf(row);
    for (const box of items.filter((each) => !known.has(each))) {
      box.checked ||= boxOf(row).checked;
      known.add(box);
    }
    boxOf(row).indeterminate = boxOf(row).checked && items.some((box) => !box.checked);
  }
  clearTimeout(timer);
  timer = setTimeout(showTotal, 100);
}

async function showTotal() {
  const now = (asked = chosen());
  if (!byId("total")) return;
  if (!now.pick) return byId("total").replaceChildren();
  const body = new FormData(form);
  body.set("do", "total");
  const response = await fetch(form.action, { method: "POST", body, redirect: "error" }).catch(() => null);
  const total = response?.ok ? await response.text() : "";
  if (now === asked) byId("total").innerHTML = total;
}

form.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of Object.entries(chosen())) formData.set(name, value);
});

rows.addEventListener("click", ({ target, shiftKey }) => {
  if (!target.matches(".pick input")) return;
  const row = target.closest(".row");
  const siblings = visibleRows().filter((each) => each.parentElement === row.parentElement);
  const ends = [siblings.indexOf(anchor), siblings.indexOf(row)].sort((a, b) => a - b);
  const on = target.checked;
  if (shiftKey && ends[0] >= 0) for (const each of siblings.slice(ends[0], ends[1] + 1)) tick(each, on);
  tick(row, on);
});

byId("pick-all")?.addEventListener("change", ({ target }) => {
  for (const row of rows.children) tick(row, target.checked);
});

// Enter in the date must not press the form's first button, which leads to approving.
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("input")) return;
  event.preventDefault();
  if (event.target.type === "date") event.target.nextElementSibling.click();
});

document.addEventListener("rows-changed", changed);
