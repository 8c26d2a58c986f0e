// What every page does beyond plain HTML. Text only ever goes into `textContent` or `value`.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// The server's reply as JSON. An error's message is fit to be shown.
async function ask(address, request = {}) {
  const reply = await fetch(address, { ...request, headers: { Accept: "application/json", ...request.headers } }).catch(() => {
    const problem = new Error("The server cannot be reached. Try again once you are connected.");
    throw Object.assign(problem, { isUnreachable: true });
  });
  const content = await reply.json().catch(() => ({ detail: `The server answered ${reply.status}. Try again.` }));
  if (!reply.ok) throw new Error(content.detail);
  return content;
}

function showLocalTimes() {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
  for (const time of all("time")) {
    const moment = new Date(time.dateTime);
    time.title = format.format(moment);
    time.textContent = time.closest("[data-day]") ? day.format(moment) : time.title;
  }
}

// On a phone a menu is one line that scrolls.
function showPlaceInMenu() {
  for (const menu of all(".menu, .tabs")) {
    const here = menu.querySelector("[aria-current]");
    if (here) menu.scrollLeft = here.offsetLeft - (menu.clientWidth - here.offsetWidth) / 2;
  }
}

function selectMany() {
  const bar = document.querySelector(".bulk");
  if (!bar) return;
  const boxes = all("input[name=id]");
  const every = document.querySelector("[data-select-all]");
  const update = () => {
    const number = boxes.filter((box) => box.checked).length;
    bar.hidden = !number;
    bar.querySelector("[data-selected]").textContent = `${number} selected`;
    every.checked = number === boxes.length;
    every.indeterminate = number > 0 && number < boxes.length;
  };
  every.addEventListener("change", () => {
    for (const box of boxes) box.checked = every.checked;
    update();
  });
  for (const box of boxes) box.addEventListener("change", update);
  bar.querySelector("[name=to]")?.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault(); // Enter would press the bar's first button.
    bar.querySelector("[value=copy]").click();
  });
  update();
}

async function followExports() {
  const place = document.querySelector("[data-freshness]");
  if (!place) return;
  const { state } = await ask(place.dataset.freshness).catch(() => ({ state: "unknown" }));
  for (const part of all("[data-state]", place)) part.hidden = part.dataset.state !== state;
  if (state === "behind") setTimeout(followExports, 3000);
}

function loadImagesOnClick() {
  for (const button of all("[data-image]")) {
    button.addEventListener("click", () => {
      const image = new Image();
      image.alt = "The case's image";
      image.referrerPolicy = "no-referrer";
      image.onerror = () => image.replaceWith("The image could not be loaded.");
      image.src = button.dataset.image;
      button.replaceWith(image);
    });
  }
}

// What was counted must not be downloaded once the choices say something else.
function recountOnChange() {
  const form = document.querySelector("form[data-recount]");
  form?.addEventListener("input", () => {
    document.querySelector("[data-counted]").hidden = true;
    document.querySelector("[data-uncounted]").hidden = false;
  });
}

function offerCopying() {
  const [field, button] = [document.querySelector("[data-secret]"), document.querySelector("[data-copy]")];
  if (!field) return;
  field.addEventListener("focus", () => field.select());
  button.hidden = !navigator.clipboard; // A browser offers it only over HTTPS, or on its own machine.
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(field.value);
    button.textContent = "Copied";
  });
}

showLocalTimes();
showPlaceInMenu();
selectMany();
followExports();
loadImagesOnClick();
recountOnChange();
offerCopying();
