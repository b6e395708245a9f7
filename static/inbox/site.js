// What every page does.

document.cookie = `time-zone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}; path=${new URL("../..", import.meta.url).pathname}; SameSite=Lax`;

function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu.contains(except);
}

document.addEventListener("click", (event) => closeMenus(event.target));
document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));

// A × removes its row, and the next row's × moves under the pointer in time for the second half of a double click.
addEventListener("click", (event) => {
  if (event.detail < 2 || event.target.closest("button")?.textContent.trim() !== "×") return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

const DOUBLE_CLICK_MS = 1500;
const TRUST_SIGN_IN_MS = 30_000;
let checkedAt = Date.now();
let sent;
addEventListener("pageshow", () => (sent = null));
document.addEventListener("visibilitychange", () => (checkedAt = 0)); // they may sign out in another tab

// On the window, so that a script which sends a form itself comes first.
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  // The server would act once anyway, but the browser would drop the first answer, with its message or its new sign-in.
  if (sent?.form === form && Date.now() - sent.at < DOUBLE_CLICK_MS) return event.preventDefault();
  sent = { form, at: Date.now() };
  if (document.body.dataset.signInCheck && !form.closest(".site-header") && Date.now() - checkedAt > TRUST_SIGN_IN_MS) {
    event.preventDefault();
    sendIfSignedIn(form, event.submitter);
  }
});

// A form that is sent after its sign-in has ended would lose its text and its files on the way to the sign-in page.
async function sendIfSignedIn(form, button) {
  const answer = await fetch(document.body.dataset.signInCheck, { signal: AbortSignal.timeout(5000) }).catch(() => null);
  if (answer?.status === 401) {
    const dialog = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector("dialog");
    dialog.addEventListener("close", () => dialog.remove());
    dialog.querySelector("a").addEventListener("click", () => dialog.close());
    document.body.append(dialog);
    sent = null;
    return dialog.showModal();
  }
  const token = (await answer?.json().catch(() => null))?.token;
  if (token) for (const field of document.querySelectorAll("[name=csrfmiddlewaretoken]")) field.value = token;
  if (Date.now() - checkedAt < TRUST_SIGN_IN_MS) return; // an earlier click has sent it meanwhile
  [checkedAt, sent] = [Date.now(), null];
  form.requestSubmit(button);
}
