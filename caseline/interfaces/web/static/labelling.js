// The keys of the reviewer's screen. Each presses a button or enters a field that the mouse can reach too.
"use strict";

// A field, or the first control of an editor.
function enter(target) {
  (target.querySelector(":is(textarea, input, select):not([hidden])") ?? target).focus();
}

function listenForKeys() {
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("textarea, select, input:not([type=checkbox])");
    if (event.key === "Escape" && isTyping) return event.target.blur();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.target.closest("form")) {
      return document.querySelector("[data-send]")?.click();
    }
    // A key that is held down must not vote on the next case too.
    if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const target = all("[data-key]").find((one) => one.dataset.key === event.key.toLowerCase());
    if (!target) return;
    event.preventDefault();
    if (target.matches("button, [type=checkbox]")) target.click();
    else enter(target);
  });
}

// Typing narrows the labels, the arrows choose among them, and a vote is for the marked one.
// Where other answers are allowed too, typing marks only the label that it spells, so that nothing typed is swapped.
function filterLabels() {
  const field = document.querySelector("[data-filter]");
  if (!field) return;
  const buttons = all(".picks button");
  const plain = (text) => text.toLowerCase().replaceAll("_", " ").trim();
  let marked = null;
  const mark = (button) => {
    marked?.classList.remove("marked");
    marked = button;
    marked?.classList.add("marked");
    if (document.activeElement === field) marked?.scrollIntoView({ block: "nearest" });
  };
  const narrow = () => {
    const typed = plain(field.value);
    for (const button of buttons) button.hidden = !typed.split(" ").every((word) => plain(button.value).includes(word));
    const shown = buttons.filter((button) => !button.hidden);
    const likeliest = field.dataset.filter === "closed" ? shown[0] : null;
    mark(typed ? (shown.find((button) => plain(button.value) === typed) ?? likeliest) : null);
  };
  field.addEventListener("input", narrow);
  field.addEventListener("keydown", (event) => {
    const shown = buttons.filter((button) => !button.hidden);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    mark(shown[Math.min(shown.indexOf(marked) + step, shown.length - 1)] ?? null);
  });
  field.form.addEventListener("submit", () => (field.value = marked?.value ?? field.value));
  narrow();
}

// On a phone the ballot lies under the case, which must be in view first.
function enterFirstField() {
  const field = document.querySelector("[data-focus-first] [data-key=a]");
  if (!field || matchMedia("(max-width: 52rem)").matches) return;
  enter(field);
  if (field.matches("[data-filter]")) field.select();
}

// What is wrong is to be corrected, so its editors come into view.
function unfoldIfWrong() {
  document.querySelector("[name=evidence]")?.addEventListener("change", (event) => {
    for (const fold of event.target.checked ? all("[data-opens-if-wrong]") : []) fold.open = true;
  });
}

listenForKeys();
filterLabels();
enterFirstField();
unfoldIfWrong();
