// The inbox works without these scripts. They add keys, live updates and opening an item in place.

import "./keys.js";
import "./live.js";

for (const control of document.querySelectorAll("[data-scripted]")) control.hidden = false;
