// What every page does beyond plain HTML. Text only ever goes into `textContent` or `value`.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

async function ask(address) {
  const reply = await fetch(address, { headers: { Accept: "application/json" } });
  if (!reply.ok) throw new Error((await reply.json()).detail);
  return reply.json();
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

// Every wait shows progress, and a form is not sent twice.
function showWaits() {
  const bar = document.querySelector(".working");
  let timer;
  const begin = () => (timer = setTimeout(() => (bar.hidden = false), 120));
  const end = () => {
    clearTimeout(timer);
    bar.hidden = true;
    for (const form of all("form")) delete form.dataset.sent;
  };
  addEventListener("beforeunload", begin);
  addEventListener("pageshow", end);
  document.addEventListener("submit", (event) => {
    const form = event.target;
    const question = event.submitter?.dataset.confirm;
    if (form.dataset.sent || (question && !confirm(question))) return event.preventDefault();
    if (form.method === "post") form.dataset.sent = "yes";
    if ("download" in form.dataset) setTimeout(end, 3000); // The browser shows a download's own progress.
  });
}

// Unsaved work is kept in the tab until its form is accepted. The case's version is kept along with it.
function keepDrafts() {
  const name = (address) => `caseline draft ${address}`;
  if (document.body.dataset.saved) sessionStorage.removeItem(name(document.body.dataset.saved));
  document.querySelector("[data-sign-out]")?.addEventListener("submit", () => sessionStorage.clear());
  for (const form of all("form[data-draft]")) {
    const key = name(form.getAttribute("action"));
    const fields = all("[name]", form).filter((field) => !["form_token", "final"].includes(field.name));
    const isBox = (field) => ["checkbox", "radio"].includes(field.type);
    const kept = JSON.parse(sessionStorage.getItem(key));
    const notice = form.querySelector("[data-restored]");
    if (kept && kept.length === fields.length) {
      fields.forEach((field, place) => (field[isBox(field) ? "checked" : "value"] = kept[place]));
      for (const details of all("details", form)) details.open = true;
      notice.hidden = false;
    }
    form.addEventListener("input", () => {
      try {
        sessionStorage.setItem(key, JSON.stringify(fields.map((one) => (isBox(one) ? one.checked : one.value))));
      } catch {
        sessionStorage.removeItem(key); // It is too large to keep, and an older draft would mislead.
      }
    });
    notice.querySelector("button").addEventListener("click", () => {
      sessionStorage.removeItem(key);
      location.reload();
    });
    form.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    });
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
  for (const field of all("[data-secret]")) field.addEventListener("focus", () => field.select());
}

showLocalTimes();
showWaits();
keepDrafts();
selectMany();
followExports();
loadImagesOnClick();
recountOnChange();
offerCopying();
