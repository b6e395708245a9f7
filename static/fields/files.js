// Says that a file is too large before it is sent, while everything typed is still on the page.

const FORM_BYTES = 64 * 1024; // room for the other fields

document.addEventListener("change", ({ target: input }) => {
  if (!input.matches(".files-field [type=file]")) return;
  const { maxEach, maxAll, tooLarge, tooMuch } = input.dataset;
  const large = [...input.files].find((file) => file.size > maxEach);
  const all = [...input.form.querySelectorAll("[type=file]")].flatMap((other) => [...other.files]);
  const total = all.reduce((sum, file) => sum + file.size, FORM_BYTES);
  const problem = large ? `${large.name} ${tooLarge}` : total > maxAll ? tooMuch : "";
  input.setCustomValidity(problem);
  Object.assign(input.nextElementSibling, { textContent: problem, hidden: !problem });
});
