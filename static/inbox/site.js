// What every page does.

document.cookie = `time-zone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}; path=${new URL("../..", import.meta.url).pathname}; SameSite=Lax`;

function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu.contains(except);
}

document.addEventListener("click", (event) => closeMenus(event.target));
document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));

// A double click sends a form once. The server would act once anyway, but the browser would drop the first answer, with its
// message or its new sign-in. This listens on the window so that a script which sends a form itself comes first.
let sent;
addEventListener("pageshow", () => (sent = null));
addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.getAttribute("method") !== "post") return;
  if (sent?.form === event.target && event.timeStamp - sent.at < 1500) event.preventDefault();
  else sent = { form: event.target, at: event.timeStamp };
});
