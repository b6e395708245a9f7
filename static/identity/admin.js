// The admin's pages work without this script. It adds copying, ticking every row and late figures.

for (const control of document.querySelectorAll("[data-scripted]")) control.hidden = false;

// Browsers offer the clipboard only over HTTPS or on loopback. Elsewhere the text is selected, ready to copy.
document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const code = button.closest(".copyable").querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.dataset.label ??= button.textContent;
    button.textContent = button.dataset.done;
    setTimeout(() => (button.textContent = button.dataset.label), 1500);
  } catch {
    getSelection().selectAllChildren(code);
  }
});

function showTicks(form, changed) {
  const boxes = [...form.querySelectorAll("[name=_selected_action]")];
  const page = form.querySelector("[data-tick-all]");
  const every = form.querySelector("[name=select_across]");
  if (changed && (changed === page || changed === every)) for (const box of boxes) box.checked = changed.checked;
  const ticked = boxes.filter((box) => box.checked).length;
  page.checked = ticked === boxes.length;
  page.indeterminate = ticked > 0 && !page.checked;
  if (every && !page.checked) every.checked = false;
  for (const button of form.querySelectorAll("[data-needs-ticks]")) button.disabled = !ticked;
}

for (const { form } of document.querySelectorAll("[data-tick-all]")) {
  form.addEventListener("change", (event) => showTicks(form, event.target));
  addEventListener("pageshow", () => showTicks(form)); // the browser may have restored the ticks
}

document.querySelector("[data-send-on-pick]")?.addEventListener("change", (event) => {
  if (event.target.matches("name-picker")) event.currentTarget.requestSubmit();
});
