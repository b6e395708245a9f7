// The keyboard. A decision takes a letter and then a chord, and acts on the open request alone.

import { arm, armed, disarm, sendChosen } from "./composer.js";
import { currentRow, move } from "./list.js";
import { byId, pane } from "./pane.js";
import { tick } from "./selection.js";

const enabled = byId("keys-on");
const SCROLLS = { " ": 0.85, PageDown: 0.85, PageUp: -0.85, ArrowDown: 0.1, ArrowUp: -0.1 };

// On a batch's own row, the request in the pane is not the one that the reader is at.
const isAtRequest = () => !pane().inert && !document.activeElement.matches("summary.row-main");
const buttonOf = (key) => isAtRequest() && pane().querySelector(`#actions [data-key="${key}"]`);
const choose = (key) => () => buttonOf(key) && arm(buttonOf(key));
const commentBox = () => isAtRequest() && byId("comment")?.offsetParent && byId("comment");

async function tickOnward(step) {
  tick(currentRow(), true);
  await move(step);
  tick(currentRow(), true);
}

function snooze() {
  if (!isAtRequest() || !byId("snooze")) return;
  byId("snooze").open = true;
  byId("snooze").querySelector(".menu-panel > button").focus();
}

const actions = {
  j: () => move(1),
  k: () => move(-1),
  J: () => tickOnward(1),
  K: () => tickOnward(-1),
  x: () => tick(currentRow()),
  c: () => commentBox()?.focus?.(),
  a: choose("a"),
  r: choose("r"),
  b: choose("b"),
  q: choose("q"),
  e: () => buttonOf("e")?.click?.(),
  s: snooze,
  "/": () => byId("search").focus(),
  "?": () => byId("keys").showModal(),
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const chord = event.ctrlKey || event.metaKey;
  const typing = target.matches("textarea, select, input:not([type=checkbox])");
  if (document.querySelector("dialog[open]") || event.isComposing) return;
  if (key === "Escape") {
    disarm();
    if (typing || target === byId("composer")) (byId("reading") ?? byId("main")).focus({ focusVisible: false });
  } else if (key === "Enter" && chord && byId("composer")?.contains(target)) {
    event.preventDefault();
    if (!event.repeat) sendChosen();
  } else if (!typing && !chord && !event.altKey && enabled.checked) {
    press(event);
  }
});

function press(event) {
  const { key, target } = event;
  if (armed() === "accept" && target === byId("composer") && key.length === 1) {
    // More typing after "a" was a word, and no wish to approve.
    if (event.repeat) return event.preventDefault();
    disarm();
    byId("comment").value += "a";
    byId("comment").focus();
  } else if (Object.hasOwn(actions, key)) {
    event.preventDefault();
    if (!event.repeat || "jkJK".includes(key)) actions[key]();
  } else if (Object.hasOwn(SCROLLS, key) && byId("reading") && target.matches("body, main, a.row-main")) {
    event.preventDefault();
    byId("reading").scrollBy(0, byId("reading").clientHeight * SCROLLS[key] * (event.shiftKey ? -1 : 1));
  } else if (/^[\p{L}\p{N}]$/u.test(key)) {
    commentBox()?.focus?.(); // it is the start of a comment, whose other letters must not act as keys
  }
}

byId("show-keys").addEventListener("click", actions["?"]);
enabled.checked = localStorage.getItem("keys") !== "off";
enabled.addEventListener("change", () => localStorage.setItem("keys", enabled.checked ? "on" : "off"));
