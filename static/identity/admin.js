// Browsers offer the clipboard only over HTTPS or on loopback. Elsewhere the text is selected, ready to copy.
document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
    button.dataset.label ??= button.textContent;
    button.textContent = button.dataset.done;
    setTimeout(() => (button.textContent = button.dataset.label), 1500);
  } catch {
    getSelection().selectAllChildren(button.closest(".copyable, .dialog").querySelector("code"));
  }
});
