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
let sent, checking, checked; // each is about one form
addEventListener("pageshow", () => (sent = null));

// On the window, so that a script which sends a form itself comes first.
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  // The server would act once anyway, but the browser would drop the first answer, with its message or its new sign-in.
  if (checking === form || (sent?.form === form && Date.now() - sent.at < DOUBLE_CLICK_MS)) return event.preventDefault();
  if (document.body.dataset.signInCheck && !form.closest(".site-header") && checked !== form) {
    event.preventDefault();
    return sendIfSignedIn(form, event.submitter);
  }
  sent = { form, at: Date.now() };
});

// A form that is sent after its sign-in has ended would lose its text and its files on the way to the sign-in page.
async function sendIfSignedIn(form, button) {
  checking = form;
  const answer = await fetch(document.body.dataset.signInCheck, { signal: AbortSignal.timeout(5000) }).catch(() => null);
  const body = await (answer?.status === 401 ? answer.text() : answer?.json())?.catch(() => null);
  checking = null;
  if (typeof body === "string") {
    const dialog = new DOMParser().parseFromString(body, "text/html").querySelector("dialog");
    dialog.addEventListener("close", () => dialog.remove());
    dialog.querySelector("a").addEventListener("click", () => dialog.close());
    document.body.append(dialog);
    return dialog.showModal();
  }
  if (body?.token) for (const field of document.querySelectorAll("[name=csrfmiddlewaretoken]")) field.value = body.token;
  checked = form;
  form.requestSubmit(button);
  checked = null;
}
