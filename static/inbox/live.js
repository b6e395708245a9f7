// Long-polls for changes: the server holds each request until there is one.

import { extent, list, liveUrl, merge, refillBatches, rows } from "./list.js";
import { byId, catchUp, pane } from "./pane.js";

const RETRY_MS = 3000;
const siteName = document.title.slice(document.title.lastIndexOf(" · "));
let asking = new AbortController();

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function showCount() {
  const { count } = list.dataset;
  byId("count").textContent = count;
  document.title = `${count ? `(${count}) ` : ""}${pane().dataset.title ?? byId("list-heading").textContent}${siteName}`;
}

async function ask() {
  const shown = pane();
  const { item = "", seen = "" } = shown.dataset;
  // After a failure, or in a tab out of sight, the question is not held: a browser has few connections to a site.
  const held = byId("offline").hidden && !document.hidden;
  const asked = { ...extent(rows), item, seen: held ? `${list.dataset.seen}.${seen}` : "" };
  const response = await fetch(liveUrl(rows, asked), { signal: asking.signal });
  byId("signed-out").hidden = response.status !== 403;
  if (response.status === 403) return pause(5 * RETRY_MS);
  if (!response.ok) throw new Error(response.statusText);
  byId("offline").hidden = true;
  if (response.status === 204) return;
  const latest = await response.json();
  if (!merge(rows, latest, asked)) return;
  list.dataset.count = latest.count;
  showCount();
  await refillBatches();
  list.dataset.seen = latest.list;
  if (latest.item !== seen && shown === pane() && (await catchUp())) shown.dataset.seen = latest.item;
}

function askAgain() {
  asking.abort();
}

document.addEventListener("pane-shown", showCount);
document.addEventListener("pane-shown", askAgain);
document.addEventListener("visibilitychange", askAgain);

async function listen() {
  for (;;) {
    asking = new AbortController();
    const interrupted = new Promise((resolve) => asking.signal.addEventListener("abort", resolve));
    try {
      await ask();
      const rest = document.hidden ? 15000 : Math.max(Number(list.dataset.pause), 200);
      await Promise.race([pause(rest), interrupted]);
    } catch {
      if (asking.signal.aborted) continue;
      await pause(RETRY_MS); // leaving the page also breaks the question off, and is no cause for alarm
      byId("offline").hidden = false;
    }
  }
}

listen();
