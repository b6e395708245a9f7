// Asks before a page with unsent typing is left.

let typed = false;
document.addEventListener("input", (event) => (typed ||= Boolean(event.target.closest(".request-fields, .policy-fields"))));
document.addEventListener("submit", () => (typed = false));
addEventListener("beforeunload", (event) => typed && event.preventDefault());
