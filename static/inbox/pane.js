// The open request: putting one in place, and taking in what others do to it.

export const byId = (id) => document.getElementById(id);
export const pane = () => byId("pane");
export const emit = (name, detail) => document.dispatchEvent(new CustomEvent(name, { detail }));

const served = new WeakMap(); // each live part's markup as it came, to tell whether it has changed
let address = location.pathname + location.search;
let latest = 0;

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

// `purpose` is "read", or "news" for a look that marks nothing as read. Throws if no answer comes.
export async function ask(url, purpose, options) {
  const response = await fetch(url, { headers: { "X-Pane": purpose }, ...options });
  const page = parse(await response.text());
  return { response, page, fresh: page.getElementById("pane") };
}

export function say(what) {
  const notice = typeof what === "string" ? byId("words").content.querySelector(`[data-for=${what}]`).cloneNode(true) : what;
  byId("trouble")?.replaceChildren(notice);
}

const markupOf = (part) => part.innerHTML.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");

export function announce() {
  for (const part of pane().querySelectorAll("[data-live]")) served.set(part, markupOf(part));
  emit("pane-shown");
  pane().querySelectorAll("[data-all]").forEach(showAllPages);
}

async function showAllPages(sheets) {
  const all = (await ask(sheets.dataset.all, "read").catch(() => null))?.page.getElementById("part");
  if (!all) return;
  const first = all.querySelector(".sheet") && sheets.querySelector(".sheet");
  if (first) all.querySelector(".sheet").remove(); // it is on screen already
  for (const each of [...sheets.children]) if (each !== first) each.remove();
  sheets.append(...all.children);
}

export function show(page, url, how = "replaceState") {
  latest++;
  if (url) {
    history[how](null, "", url);
    address = location.pathname + location.search;
    byId("flash").replaceChildren(...page.getElementById("flash").children);
  }
  pane().replaceWith(page.getElementById("pane"));
  announce();
}

// With `quietly`, the address and the last message stay as they are.
export async function open(url, { quietly = false } = {}) {
  const turn = ++latest;
  pane().inert = true; // what is still on screen is no longer the chosen request, so nothing may decide it
  const answer = await ask(url, "read").catch(() => null);
  if (turn !== latest) return;
  pane().inert = false;
  if (answer?.fresh) return show(answer.page, quietly ? "" : url, "pushState");
  if (answer && !quietly) return location.assign(url); // the server's own page says what went wrong
  byId("offline").hidden = Boolean(answer);
  emit("pane-kept");
}

export function stepUrl(editing = pane().dataset.editing) {
  return pane().dataset.step + (editing ? `&edit=${editing}` : "");
}

// Votes and messages come in by themselves. New content waits to be asked for: a vote must be on what was read.
export async function catchUp() {
  const shown = pane();
  const { response, page, fresh } = await ask(stepUrl(), "news");
  if (shown !== pane() || shown.inert || byId("composer").ariaBusy === "true") return false;
  if (response.status === 404) return stale("hidden");
  if (response.redirected && !fresh) {
    say("signed-out");
    return true;
  }
  if (!fresh) throw new Error(response.statusText);
  if (fresh.dataset.version !== shown.dataset.version) {
    if (fresh.querySelector("#actions .main")) return stale("changed");
    show(page); // there is nothing left to vote on
    return true;
  }
  byId("composer").classList.remove("stale");
  const token = fresh.querySelector("[name=csrfmiddlewaretoken]").value; // signing in again changes it
  for (const field of document.querySelectorAll("[name=csrfmiddlewaretoken]")) field.value = token;
  holdStill(() => {
    for (const part of shown.querySelectorAll("[data-live]")) {
      const twin = page.getElementById(part.id);
      if (markupOf(twin) === served.get(part) || part.querySelector("details[open] textarea")) continue;
      served.set(twin, markupOf(twin));
      part.replaceWith(twin);
    }
  });
  emit("pane-updated");
  return true;
}

function stale(why) {
  byId("composer").classList.add("stale");
  if (!byId("not-sent")) say(why);
  emit("pane-updated");
  return true;
}

// Keeps what is being read or typed in where it is on the screen.
function holdStill(change) {
  const reading = byId("reading");
  const anchor = reading.scrollTop > 0 && reading.querySelector(".item-body");
  const top = anchor && anchor.getBoundingClientRect().top;
  change();
  if (anchor) reading.scrollBy(0, anchor.getBoundingClientRect().top - top);
}

document.addEventListener("click", ({ target }) => target.id === "refresh-item" && open(stepUrl(""), { quietly: true }));
addEventListener("popstate", () => address === location.pathname + location.search || location.reload());
