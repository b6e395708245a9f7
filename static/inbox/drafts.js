// What was typed for a request outlasts other requests, reloads and signing in again, for as long as the tab is open.

import { byId, open, pane, stepUrl } from "./pane.js";

const keyOf = (shown) => `draft ${shown.dataset.reader} ${shown.dataset.unit}`;
const contentOf = (shown) => `${shown.dataset.item}:${shown.dataset.version}`;
const fields = () => [...pane().querySelectorAll(":is(input, textarea)[form=composer]")];
const isChoice = (field) => ["radio", "checkbox"].includes(field.type);
const nameOf = (field) => (isChoice(field) ? `${field.name}=${field.value}` : field.name);
const read = (shown) => JSON.parse(sessionStorage.getItem(keyOf(shown))) ?? { fields: [] };

function write(shown, draft) {
  try {
    sessionStorage.setItem(keyOf(shown), JSON.stringify(draft));
  } catch {
    sessionStorage.setItem(keyOf(shown), JSON.stringify({ text: draft.text, fields: [] })); // the edit was too large
  }
}

export const forget = (shown) => sessionStorage.removeItem(keyOf(shown));
export const forgetEdits = (shown) => write(shown, { text: read(shown).text, fields: [] });

// `all` is for a form that the server has filled with earlier typing, so that its own values are no baseline.
export function keep({ all = false } = {}) {
  const shown = pane();
  const draft = { ...read(shown), text: byId("comment").value };
  if (fields().length) {
    const isSame = draft.content === contentOf(shown) && draft.editing === shown.dataset.editing;
    const earlier = new Set(isSame ? draft.fields.map(({ name }) => name) : []);
    const differs = (field) => (isChoice(field) ? field.checked !== field.defaultChecked : field.value !== field.defaultValue);
    draft.fields = fields()
      .filter((field) => all || differs(field) || earlier.has(nameOf(field)))
      .map((field) => ({ name: nameOf(field), label: field.labels[0].textContent, value: isChoice(field) ? field.checked : field.value }));
    Object.assign(draft, { content: contentOf(shown), editing: shown.dataset.editing });
  }
  write(shown, draft);
}

function restore() {
  const shown = pane();
  if (!byId("comment")) return;
  const draft = read(shown);
  byId("comment").value ||= draft.text ?? "";
  if (!draft.fields.length) return;
  const isCurrent = draft.content === contentOf(shown);
  if (isCurrent && draft.editing === shown.dataset.editing && fields().length) {
    const values = new Map(draft.fields.map(({ name, value }) => [name, value]));
    for (const field of fields().filter((each) => values.has(nameOf(each)))) {
      field[isChoice(field) ? "checked" : "value"] = values.get(nameOf(field));
    }
  } else if (isCurrent && draft.editing && shown.querySelector("#actions [value=edit]")) {
    open(stepUrl(draft.editing), { quietly: true });
  } else if (!byId("unsent").querySelector("label")) {
    // Fields are named by position, so they cannot be carried over to other content.
    for (const { label, value } of draft.fields.filter((each) => each.value)) {
      const box = Object.assign(document.createElement("textarea"), { value: value === true ? label : value, readOnly: true });
      const field = Object.assign(document.createElement("label"), { className: "field" });
      field.append(label, box);
      byId("unsent").append(field);
    }
  }
}

document.addEventListener("input", ({ target }) => target.form === byId("composer") && target.form && keep());
document.addEventListener("pane-shown", restore);
