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

// A form's fields by name. A group of radio buttons is one field.
function draftFields(form) {
  const unkept = ["final", "new_label"];
  const controls = all("input[name]:not([type=hidden]), textarea[name], select[name]", form);
  const groups = new Map();
  for (const control of controls.filter((one) => !unkept.includes(one.name))) {
    groups.set(control.name, [...(groups.get(control.name) ?? []), control]);
  }
  return [...groups].map(([name, group]) => {
    const [first] = group;
    const isBox = ["checkbox", "radio"].includes(first.type);
    const options = first.options ?? (first.type === "radio" ? group : null);
    const read = () => (isBox ? (group.find((box) => box.checked)?.value ?? "") : first.value);
    const write = (value) => {
      if (isBox) for (const box of group) box.checked = box.value === value;
      else first.value = value;
      first.closest("details")?.setAttribute("open", "");
    };
    const allows = (value) => !options || [...options].some((option) => option.value === value);
    return { name, read, write, allows, saved: read() };
  });
}

// Unsaved work is kept in the tab until its form is accepted: each changed field, with the value that it replaced.
// A draft comes back by itself only over that same value, so it never hides what someone has saved since.
function keepDrafts() {
  const name = (address) => `caseline edits ${address}`;
  if (document.body.dataset.saved) sessionStorage.removeItem(name(document.body.dataset.saved));
  document.querySelector("[data-sign-out]")?.addEventListener("submit", () => sessionStorage.clear());
  for (const form of all("form[data-draft]")) {
    const key = name(form.getAttribute("action"));
    const fields = draftFields(form);
    const draft = new Map(JSON.parse(sessionStorage.getItem(key)) ?? []);
    const typed = (field) => draft.get(field.name).typed;
    const unsaved = fields.filter((field) => draft.has(field.name) && typed(field) !== field.saved);
    const overtaken = unsaved.filter((field) => draft.get(field.name).was !== field.saved || !field.allows(typed(field)));
    const restore = (some) => {
      for (const field of some) if (field.allows(typed(field))) field.write(typed(field));
      form.querySelector("[data-restored]").hidden = !fields.some((field) => field.read() !== field.saved);
    };
    const keep = (event) => {
      for (const field of fields.filter((one) => one.name === event.target.name || one.read() !== one.saved)) {
        draft.set(field.name, { was: field.saved, typed: field.read() });
        if (field.read() === field.saved) draft.delete(field.name);
      }
      try {
        sessionStorage.setItem(key, JSON.stringify([...draft]));
      } catch {
        sessionStorage.removeItem(key); // It is too large to keep, and an older draft would mislead.
      }
    };
    restore(unsaved.filter((field) => !overtaken.includes(field)));

    const offer = form.querySelector("[data-overtaken]");
    offer.hidden = !overtaken.length;
    offer.querySelector(".text").textContent = overtaken.map((field) => typed(field) || "(empty)").join("\n");
    offer.querySelector("[data-use]").addEventListener("click", (event) => {
      restore(overtaken.filter((field) => draft.has(field.name)));
      keep(event);
      offer.hidden = true;
    });
    for (const button of all("[data-discard]", form)) {
      button.addEventListener("click", () => {
        sessionStorage.removeItem(key);
        location.reload();
      });
    }
    form.addEventListener("input", keep);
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
