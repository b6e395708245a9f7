// The keyboard. A decision takes a letter and then a chord, which neither a held key nor stray typing can supply.

import { choose, currentRow, mainOf } from "./list.js";
import { byId, pane } from "./pane.js";

const confirmation = byId("confirm");
const enabled = byId("keys-on");
let proposed = null; // the button that the confirmation stands for

function move(step) {
  const rows = [...document.querySelectorAll("#rows .row")].filter((row) => !row.closest("details:not([open])"));
  const current = currentRow();
  const from = rows.indexOf(rows.includes(current) ? current : current?.parentElement.closest(".row"));
  const ahead = step > 0 ? rows.slice(from + 1) : rows.slice(0, Math.max(from, 0)).reverse();
  const next = ahead.find((row) => !row.matches(".gone"));
  if (!next) return;
  mainOf(next).focus();
  choose(next);
}

function propose(key, action) {
  const bulk = document.querySelector("#rows .pick :checked") && document.querySelector(`[name=do][value=${action}-all]`);
  if (bulk) return bulk.click(); // which only leads to the page that asks
  const { item, title, amount } = pane().dataset;
  const elsewhere = currentRow() && currentRow().dataset.id !== item && document.activeElement.matches("summary");
  proposed = pane().querySelector(`[data-key="${key}"]:enabled`);
  if (!proposed || pane().inert || elsewhere) return;
  byId("confirm-verb").textContent = proposed.textContent.trim();
  byId("confirm-title").textContent = title;
  byId("confirm-amount").textContent = amount;
  confirmation.showModal();
}

function confirm() {
  confirmation.close();
  if (proposed?.isConnected) proposed.click();
  proposed = null;
}

const actions = {
  j: () => move(1),
  k: () => move(-1),
  x: () => currentRow()?.querySelector(".pick input")?.click(),
  a: () => propose("approve", "accept"),
  r: () => propose("reject", "reject"),
  "/": () => byId("search").focus(),
  "?": () => byId("keys").showModal(),
};

document.addEventListener("keydown", (event) => {
  const chord = event.ctrlKey || event.metaKey;
  if (confirmation.open && event.key === "Enter" && (chord || event.repeat)) {
    event.preventDefault();
    if (!event.repeat) confirm();
    return;
  }
  const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
  if (typing && event.key === "Escape") event.target.blur();
  if (typing || chord || event.altKey || !enabled.checked || document.querySelector("dialog[open]")) return;
  if (!Object.hasOwn(actions, event.key) || (event.repeat && !"jk".includes(event.key))) return;
  event.preventDefault();
  actions[event.key]();
});

byId("confirm-button").addEventListener("click", confirm);
byId("show-keys").addEventListener("click", actions["?"]);
enabled.checked = localStorage.getItem("keys") !== "off";
enabled.addEventListener("change", () => localStorage.setItem("keys", enabled.checked ? "on" : "off"));
