// Suggests names as one types, as a combobox. The form sends the same fields as it does without this script.

const make = (tag, properties = {}, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
let made = 0;

customElements.define("name-picker", class extends HTMLElement {
  connectedCallback() {
    if (this.box) return;
    this.querySelector(".picker-menu")?.remove(); // a copy of a live picker brings one
    this.box = this.querySelector("[type=text]");
    this.chosen = this.querySelector(".picker-chosen");
    this.list = make("div", { id: `picker-${++made}`, role: "listbox", ariaLabel: this.dataset.suggestions });
    this.note = make("p", { role: "status" });
    this.menu = make("div", { className: "picker-menu" }, this.list, this.note);
    this.box.after(this.menu);
    Object.assign(this.box, { role: "combobox", ariaAutoComplete: "list" });
    this.box.setAttribute("aria-controls", this.list.id);
    this.show([]);
    for (const old of this.chosen.querySelectorAll(".picked")) {
      const [input, label, detail] = old.children;
      old.replaceWith(this.chip({ ref: input.value, label: label.textContent, detail: detail.textContent }));
    }
    this.box.addEventListener("input", () => this.search());
    this.box.addEventListener("keydown", (event) => this.press(event));
    this.box.addEventListener("blur", () => this.close());
    this.menu.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus in the box
  }

  chip({ ref, label, detail }) {
    const remove = make("button", { type: "button", ariaLabel: `${this.dataset.remove} ${label}` }, "×");
    const input = make("input", { type: "hidden", name: this.box.name, value: ref });
    const chip = make("span", { className: "picked" }, input, make("b", {}, label), make("small", {}, detail), remove);
    remove.addEventListener("click", () => {
      chip.remove();
      this.changed();
    });
    return chip;
  }

  // What is on show belongs to the text before this key, so it goes at once: Enter must not choose from it.
  search() {
    this.close();
    const typed = this.box.value.trim();
    if (!typed) return;
    const { signal } = (this.asking = new AbortController());
    this.answered = new Promise((wake) => setTimeout(wake, 120))
      .then(() => fetch(`${this.dataset.url}&q=${encodeURIComponent(typed)}`, { signal }))
      .then((response) => response.json())
      .then(({ results, note }) => signal.aborted || this.show(results, note))
      .catch(() => signal.aborted || this.show([], this.dataset.failed));
  }

  show(results, note = "") {
    this.results = results;
    this.list.replaceChildren(...results.map((result, n) => {
      const option = make("div", { id: `${this.list.id}-${n}`, role: "option" }, result.label, " ", make("small", {}, result.detail));
      option.addEventListener("click", () => this.choose(result));
      return option;
    }));
    this.list.hidden = !results.length;
    this.note.textContent = note;
    this.box.ariaExpanded = results.length > 0;
    this.menu.classList.toggle("open", Boolean(results.length || note));
    this.mark(0);
  }

  close() {
    this.asking?.abort();
    this.show([]);
  }

  mark(position) {
    this.position = position;
    [...this.list.children].forEach((option, n) => (option.ariaSelected = n === position));
    const option = this.list.children[position];
    if (option) this.box.setAttribute("aria-activedescendant", option.id);
    else this.box.removeAttribute("aria-activedescendant");
    option?.scrollIntoView({ block: "nearest" });
  }

  async press(event) {
    const count = this.results.length;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step) {
      event.preventDefault();
      if (count) this.mark((this.position + step + count) % count);
      else this.search();
    } else if (event.key === "Enter" && this.box.value.trim()) {
      event.preventDefault();
      await this.answered;
      if (this.results.length) this.choose(this.results[this.position]);
    } else if (event.key === "Escape" && this.menu.classList.contains("open")) {
      event.preventDefault();
      this.close();
    } else if (event.key === "Backspace" && !this.box.value && !event.repeat) {
      this.chosen.querySelector(".picked:last-of-type button")?.click();
    }
  }

  choose(result) {
    for (const input of this.chosen.querySelectorAll("input")) {
      if (input.value === result.ref || !("multiple" in this.dataset)) input.parentElement.remove();
    }
    this.chosen.append(this.chip(result));
    this.querySelector(".field-choices")?.remove();
    this.box.value = "";
    this.close();
    this.note.replaceChildren(result.label); // for screen readers
    this.changed();
  }

  changed() {
    this.box.focus();
    this.dispatchEvent(new Event("change", { bubbles: true }));
  }
});
