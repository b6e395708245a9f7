// The server draws the whole editor. This script posts the form as it is filled in, and changes only what differs in the
// reply, so that the focus, the scroll position and open menus stay. Without it, each button loads the page.

const form = document.getElementById("editor");
let edits = 0;
let asking;
let pressed = null; // the button whose reply is awaited
let timer;

function picked(picker) {
  const inputs = [...picker.querySelectorAll("input")];
  return JSON.stringify([picker.dataset.url.split("?")[0], "multiple" in picker.dataset, inputs.map((input) => [input.name, input.value])]);
}

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("name-picker")) {
    const isInUse = old.contains(document.activeElement) && !pressed;
    if (!isInUse && picked(old) !== picked(fresh)) old.replaceWith(fresh);
    return;
  }
  const [value, checked] = [fresh.value, fresh.checked];
  const staysOpen = old.matches("details[open]") && !(pressed && old.matches(".menu"));
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !(name === "open" && staysOpen)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (old.matches("template")) old.content.replaceChildren(fresh.content);
  else if (!old.matches("textarea, noscript")) morphChildren(old, fresh);
  if (old.matches("[type=checkbox], [type=radio]")) old.checked = checked;
  else if (old.matches("select, textarea, input:not([type=file])") && old.value !== value) {
    if (old !== document.activeElement || pressed) old.value = value;
  }
}

function morphChildren(old, fresh) {
  const keyOf = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? node.getAttribute?.("name") ?? ""}`;
  const spare = [...old.childNodes];
  let next = old.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    // Text is matched only in its place, or it would push the elements before it out.
    const isText = wanted.nodeType !== Node.ELEMENT_NODE;
    const from = spare.indexOf(next);
    const match = next && spare.slice(from, isText ? from + 1 : undefined).find((node) => keyOf(node) === keyOf(wanted));
    if (!match) {
      old.insertBefore(wanted, next);
      continue;
    }
    for (const passed of spare.slice(from, spare.indexOf(match))) passed.remove();
    next = match.nextSibling;
    morph(match, wanted);
  }
  for (const left of next ? spare.slice(spare.indexOf(next)) : []) left.remove();
}

function focusOn(selector) {
  const found = selector && form.querySelector(selector);
  if (!found) return;
  const control = found.matches(".edit") && found.querySelector("input:not([type=hidden]), select, textarea, button");
  (control || found).focus({ preventScroll: true });
  if (found.id === "check") scrollTo(0, 0);
  else (found.closest(".part, .settings") ?? found).scrollIntoView({ block: "nearest" });
}

async function send() {
  clearTimeout(timer);
  asking?.abort();
  const { signal } = (asking = new AbortController());
  const sentAt = edits;
  const body = new URLSearchParams([...new FormData(form)].filter(([, value]) => typeof value === "string"));
  for (const input of form.querySelectorAll("[type=file]")) if (input.files.length) body.append("chosen-file", input.name);
  body.set("do", pressed ?? "refresh");
  form.ariaBusy = true;
  try {
    const reply = await fetch(form.getAttribute("action"), { method: "POST", body, signal, redirect: "error" });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const fresh = page.getElementById("editor");
    if (!fresh) throw new Error(reply.statusText);
    if (edits !== sentAt) return send(); // the reply would undo what has been typed since
    morph(form, fresh);
    document.querySelector("h1").textContent = page.querySelector("h1").textContent;
    if (pressed) {
      history.replaceState(null, "", location.pathname);
      for (const message of document.querySelectorAll("main > .notice, main > .messages")) message.remove();
      focusOn(form.dataset.focus);
    }
  } catch {
    if (signal.aborted) return;
    form.ariaBusy = null;
    document.getElementById("offline").hidden = false;
    document.getElementById("offline").scrollIntoView({ block: "nearest" });
  }
  pressed = null;
}

function edited({ target, type }) {
  if (type === "change" && !target.matches("name-picker")) return; // `input` has told of it
  edits += 1;
  // A picker tells when somebody has been chosen. What is typed in its box until then is only a search.
  if (pressed || target.matches("name-picker [type=text]")) return;
  form.ariaBusy = true;
  clearTimeout(timer);
  timer = setTimeout(send, target.matches("select, [type=checkbox], name-picker") ? 0 : 350);
}

form?.addEventListener("input", edited);
form?.addEventListener("change", edited);

form?.addEventListener("submit", (event) => {
  if ("leaves" in (event.submitter?.dataset ?? {})) return;
  event.preventDefault();
  event.stopPropagation();
  if (pressed) return;
  pressed = event.submitter?.value ?? "refresh";
  send();
});

form?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.defaultPrevented || event.isComposing || !event.target.matches("input")) return;
  const button = event.target.closest(".edit, .fill")?.querySelector("[value=close], [value^=fill]");
  if (!button) return;
  event.preventDefault();
  button.click();
});

form?.addEventListener("click", (event) => {
  const { target } = event;
  // By the second click of two, another button may lie under the pointer, such as Save or the next row's Remove.
  if (event.detail > 1 && target.closest("button[name=do]")) event.preventDefault();
  if (!target.matches("[data-insert]")) return;
  const title = document.getElementById("edit-title");
  title.setRangeText(target.textContent, title.selectionStart, title.selectionEnd, "end");
  title.focus();
  title.dispatchEvent(new Event("input", { bubbles: true }));
});
