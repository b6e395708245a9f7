// The open item.

const SETTLE_MS = 400;
const drafts = new Map(); // the panes that were typed in, by item, for when the reader comes back
let shownAt = performance.now();
let latest = 0;

export const byId = (id) => document.getElementById(id);
export const pane = () => byId("pane");

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

async function fetchPane(url) {
  const response = await fetch(url, { headers: { "X-Pane": "1" } });
  return response.ok ? parse(await response.text()).getElementById("pane") : null;
}

function show(next) {
  pane().replaceWith(next);
  shownAt = performance.now();
  byId("item-changed").hidden = byId("item-closed").hidden = true;
  document.dispatchEvent(new Event("pane-shown"));
}

export async function open(url, id) {
  const turn = ++latest;
  const draft = drafts.get(id);
  pane().inert = true; // what is still on screen is no longer the chosen item, so nothing may decide it
  const next = draft?.pane ?? (await fetchPane(url).catch(() => null));
  if (turn !== latest) return;
  pane().inert = false;
  if (!next) return location.assign(url); // the server's own page says what went wrong
  history.pushState(null, "", draft?.url ?? url);
  document.querySelector(".flash").replaceChildren();
  show(next);
}

// Votes and messages come in by themselves. New content waits to be asked for: a vote must be on what was read.
export async function catchUp() {
  const shown = pane();
  const fresh = await fetchPane(location.href);
  if (shown !== pane()) return;
  if (fresh && fresh.dataset.version !== shown.dataset.version) {
    byId("item-changed").hidden = false;
    return;
  }
  const [before, after] = [shown, fresh].map((side) => side?.querySelector("#item-live"));
  if (before && after) holdStill(shown, () => before.replaceWith(after));
  for (const button of shown.querySelectorAll("[data-key]")) {
    button.disabled = !fresh?.querySelector(`[data-key="${button.dataset.key}"]`);
  }
  byId("item-closed").hidden = !shown.querySelector("[data-key]:disabled");
}

// Keeps the field being typed in, or else the buttons, where they are on the screen.
function holdStill(shown, change) {
  const anchor = shown.querySelector(":focus") ?? shown.querySelector("form:hover");
  const top = anchor?.getBoundingClientRect().top;
  change();
  if (!anchor?.isConnected) return;
  const scroller = getComputedStyle(shown).overflowY === "auto" ? shown : window;
  scroller.scrollBy(0, anchor.getBoundingClientRect().top - top);
}

byId("refresh-item").addEventListener("click", async () => {
  const shown = pane();
  const fresh = await fetchPane(location.href);
  // Fields of an edit are named by position, so they cannot be carried over to other content.
  if (!fresh || shown.querySelector('[name="as_json"], [value="edit-accept"]')) return window.open(location.href);
  for (const box of shown.querySelectorAll("textarea[name]")) {
    const twin = fresh.querySelector(`textarea[name="${CSS.escape(box.name)}"]`);
    if (twin) twin.value = box.value;
  }
  show(fresh);
  keepDraft();
});

function keepDraft() {
  drafts.set(pane().dataset.item, { pane: pane(), url: location.href });
}

document.addEventListener("input", (event) => pane().contains(event.target) && keepDraft());
addEventListener("popstate", () => location.pathname.endsWith(`/${pane().dataset.item ?? "inbox"}/`) || location.reload());

// The next item opens where the last one was, so the second half of a double click must not decide it.
document.addEventListener("click", (event) => {
  const hasty = event.detail > 1 || (event.detail === 1 && performance.now() - shownAt < SETTLE_MS && decidedJustNow);
  if (hasty && event.target.closest("#pane [data-key]")) event.preventDefault();
});
const decidedJustNow = Boolean(document.querySelector(".flash .success"));
