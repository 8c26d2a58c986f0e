// Working through a list: its place is kept across a change, and the suspects answer to keys.
"use strict";

const PLACE = "caseline place";

// The page that follows a form is scrolled as the one before it was, if it is the same list.
function keepPlace() {
  const here = location.pathname + location.search;
  const kept = JSON.parse(sessionStorage.getItem(PLACE));
  sessionStorage.removeItem(PLACE);
  if (kept?.address === here && document.body.dataset.saved) scrollTo(0, kept.top);
  for (const form of all("[data-keeps-place]")) {
    form.addEventListener("submit", () => sessionStorage.setItem(PLACE, JSON.stringify({ address: here, top: scrollY })));
  }
}

function workThroughSuspects() {
  const rows = all(".suspects tr[tabindex]");
  const undo = document.querySelector("[data-undo]");
  if (undo) document.querySelector(".notes .done")?.append(undo);
  let current = rows.find((row) => row.hasAttribute("aria-current"));
  const take = (row) => {
    current?.removeAttribute("aria-current");
    current = row;
    current.setAttribute("aria-current", "true");
  };
  const step = (by) => rows[rows.indexOf(current) + by]?.focus();
  const press = (selector) => current?.querySelector(selector).click();
  const actions = {
    arrowdown: () => step(1),
    arrowup: () => step(-1),
    j: () => step(1),
    k: () => step(-1),
    a: () => press("[data-accept]"),
    d: () => press("[data-dismiss]"),
    o: () => press("a"),
    u: () => undo?.click(),
  };
  for (const row of rows) row.addEventListener("focusin", () => take(row));
  document.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (!(current || undo) || !Object.hasOwn(actions, key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    // A key that is held down must not decide on the next suspect too.
    if (!event.repeat || !"adu".includes(key)) actions[key]();
  });
  if (current && new URLSearchParams(location.search).has("at")) current.focus();
}

// What a dry run showed must not be confirmed once the text says something else.
function withdrawDryRun() {
  const dryRun = document.querySelector("[data-dry-run]");
  if (dryRun) document.querySelector("input[name=text]:not([type=hidden])")?.addEventListener("input", () => dryRun.remove());
}

keepPlace();
withdrawDryRun();
workThroughSuspects();
