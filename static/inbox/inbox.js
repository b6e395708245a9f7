// The inbox works without these scripts. They add keys, drafts, live updates and deciding in place.

import "./keys.js";
import "./live.js";
import "./selection.js";
import { start } from "./list.js";
import { announce } from "./pane.js";

for (const control of document.querySelectorAll("[data-scripted]")) control.hidden = false;
announce();
start();
