// Choosing an action and sending it, with no page load. A key only ever chooses; a press or a chord sends.

import * as drafts from "./drafts.js";
import { ask, byId, catchUp, emit, pane, say, show } from "./pane.js";

const VOTES = ["accept", "edit-accept", "reject", "refine", "override", "answer"];
const HASTE_MS = 400;
const PATIENCE_MS = 30000;
let armedAt = -Infinity;

const composer = () => byId("composer");
const isBusy = () => pane().inert || composer()?.ariaBusy === "true";
export const armed = () => composer()?.dataset.armed;
const buttonFor = (action) => composer().querySelector(`:scope:not(.stale) #actions [value="${action}"]`);

export function arm(button) {
  if (isBusy() || !buttonFor(button.value)) return;
  disarm();
  const { prompt, effect } = button.dataset;
  const box = byId("comment");
  const figure = pane().querySelector(".item-amount")?.textContent.trim() ?? (pane().querySelector("#status .badge.warning") && byId("words").dataset.edited);
  const heading = document.createElement("strong");
  heading.append(`${button.textContent.trim()}: `, pane().querySelector("h1 bdi").cloneNode(true), figure ? ` · ${figure}` : "");
  const chord = matchMedia("(pointer: fine)").matches ? ` ${byId("words").dataset.send}` : "";
  byId("intent").replaceChildren(heading, effect + chord);
  composer().dataset.armed = button.value;
  button.classList.add("armed");
  box.dataset.usual ??= box.placeholder;
  box.placeholder = prompt || box.dataset.usual;
  // Approving takes no typing, so that words which merely begin with "a" can be told from it.
  (prompt ? box : composer()).focus();
  armedAt = performance.now();
}

export function disarm() {
  if (!armed()) return;
  delete composer().dataset.armed;
  composer().querySelector(".armed")?.classList.remove("armed");
  byId("intent").replaceChildren();
  byId("comment").placeholder = byId("comment").dataset.usual;
}

export function sendChosen() {
  const buttons = [...composer().querySelectorAll("#actions [name=action]")];
  const onlyTalk = buttons.length === 1 && !VOTES.includes(buttons[0].value) && buttons[0].value;
  const button = buttonFor(armed() ?? onlyTalk);
  if (button) button.click();
  else if (buttons.length && !composer().matches(".stale")) say("choose");
}

document.addEventListener("click", (event) => {
  const { target } = event;
  if (target.id === "disarm") return disarm();
  if (target.id === "actions" && composer().matches(".settling")) {
    for (const cover of target.getAnimations({ subtree: true })) cover.currentTime = 0; // still tapping
  }
  if (!target.matches("#actions [name=action]")) return;
  const isEmpty = !byId("comment").value.trim();
  if (event.detail > 1 || (event.detail && performance.now() - armedAt < HASTE_MS)) {
    event.preventDefault();
  } else if (armed() !== target.value && target.dataset.prompt && (isEmpty || target.value === "override")) {
    event.preventDefault();
    arm(target);
  } else if (isEmpty && "needsText" in target.dataset) {
    event.preventDefault();
    byId("comment").focus();
  }
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches("#pane [data-in-place]")) return;
  event.preventDefault();
  if (!isBusy()) send(event.target, event.submitter);
});

async function send(form, button) {
  const [shown, own] = [pane(), composer()];
  const options = { method: "POST", body: new FormData(form, button), signal: AbortSignal.timeout(PATIENCE_MS) };
  const wasOnline = navigator.onLine;
  own.ariaBusy = "true";
  byId("comment").readOnly = true;
  const answer = await ask(form.getAttribute("action"), "read", options).catch(() => null);
  own.ariaBusy = "false";
  own.querySelector("textarea").readOnly = false;
  const isDone = Boolean(answer?.fresh && answer.response.redirected);
  if (isDone && form === own) drafts.forget(shown);
  if (answer?.fresh && answer.response.ok && ["stop-editing", "edit-json"].includes(button.value)) drafts.forgetEdits(shown);
  const hasLeft = isDone && answer.fresh.dataset.unit !== shown.dataset.unit;
  if (hasLeft) emit("request-left", shown.dataset.unit);
  if (shown !== pane() || shown.inert) return tellOfEarlier(shown, answer, isDone);
  if (answer?.fresh) {
    show(answer.page, isDone ? answer.response.url : location.href);
    if (button.value === "edit-json") drafts.keep({ all: true });
    if (["ask", "reply"].includes(button.value) && isDone) byId("latest").scrollIntoView({ block: "nearest" });
    const first = pane().querySelector("[aria-invalid]") ?? (pane().dataset.editing && pane().querySelector(":is(input, textarea)[form]"));
    (first || byId("reading") || byId("main")).focus({ focusVisible: Boolean(first) });
  } else if (answer?.response.redirected) {
    location.assign(answer.response.url); // another page must come first, and the draft waits
  } else if (answer?.page.getElementById("not-sent")) {
    say(answer.page.getElementById("not-sent"));
  } else {
    say((answer ? answer.response.status < 500 : !wasOnline) ? "refused" : "unanswered");
    if (answer) catchUp().catch(() => {});
  }
}

// The reader has opened another request while this answer was on its way.
function tellOfEarlier(shown, answer, isDone) {
  if (isDone) return byId("flash").replaceChildren(...answer.page.getElementById("flash").children);
  const notice = answer?.page.querySelector("#trouble .notice, #not-sent") ?? byId("words").content.querySelector("[data-for=unanswered]").cloneNode(true);
  notice.prepend(`${shown.dataset.title}: `);
  notice.role = "alert";
  byId("flash").replaceChildren(notice);
}

document.addEventListener("pane-updated", () => {
  const button = armed() && buttonFor(armed());
  if (button) button.classList.add("armed");
  else disarm();
});
