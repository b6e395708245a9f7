// Adds and removes line items. A form with `data-preview` also posts itself there as it is filled in, and each element
// of the reply that is marked `data-live` or `data-total` takes the place of the one with its id.

const changed = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));
let last = 0;

function addRow(items) {
  const list = items.querySelector("ol");
  const numbers = [...list.querySelectorAll(":scope > li > [type=hidden]")].map((input) => Number(input.value));
  last = Math.max(last, ...numbers) + 1;
  const row = items.querySelector("template").content.firstElementChild.cloneNode(true);
  row.querySelector("[type=hidden]").value = last;
  for (const element of row.querySelectorAll("*")) {
    for (const name of ["name", "id", "for", "aria-describedby"].filter((each) => element.hasAttribute(each))) {
      element.setAttribute(name, element.getAttribute(name).replaceAll(".ROW.", `.${last}.`));
    }
  }
  list.append(row);
  row.querySelector("input:not([type=hidden]), select, textarea").focus();
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-add-row], [data-remove-row]");
  if (!button) return;
  event.preventDefault();
  const items = button.closest(".line-items");
  const add = items.querySelector("[data-add-row]");
  if (button === add) addRow(items);
  else button.closest("li").remove();
  add.disabled = items.querySelectorAll("ol > li").length >= items.dataset.most;
  if (button !== add) add.focus();
  changed(items);
});

let asking;

async function preview(form, signal) {
  const body = new URLSearchParams();
  for (const [name, value] of new FormData(form)) {
    if (typeof value === "string") body.append(name, value);
    else if (value.name) body.append("chosen-file", name);
  }
  const reply = await fetch(form.dataset.preview, { method: "POST", body, signal, redirect: "error" });
  if (!reply.ok) throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  for (const fresh of page.querySelectorAll("[data-live], [data-total]")) {
    const shown = document.getElementById(fresh.id);
    if (shown && shown.innerHTML !== fresh.innerHTML) shown.replaceChildren(...fresh.childNodes);
  }
}

function soon(form) {
  asking?.abort();
  const { signal } = (asking = new AbortController());
  // What is on show belongs to other values, so it must not stay if no new answer comes.
  const giveUp = () => form.querySelectorAll("[data-live], [data-total]").forEach((shown) => (shown.textContent = shown.dataset.failed ?? "…"));
  setTimeout(() => signal.aborted || preview(form, signal).catch(() => signal.aborted || giveUp()), 250);
}

for (const kind of ["input", "change"]) {
  document.addEventListener(kind, ({ target }) => {
    const form = target.closest("form[data-preview]");
    if (form) soon(form);
  });
}
