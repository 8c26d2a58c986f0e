// What every form does: it keeps unsaved work, survives a lost connection, counts once, and shows an error in its place.
// It uses `all` from pages.js.
"use strict";

const DRAFTS = "caseline edits ";
const CONFIRMATIONS = ["final", "new_label", "force", "correct"];
const isPost = (form) => form.getAttribute("method") === "post";

// Tells a form from the others that go to the same address: by whom or what it is about.
function nameOf(form) {
  const subjects = all("input[type=hidden]", form).filter((one) => ["id", "person", "subject"].includes(one.name));
  const firstTick = form.querySelector("input[type=checkbox][name=id]");
  const parts = [...subjects, ...(firstTick ? [firstTick] : [])].map((one) => one.value);
  return [form.getAttribute("action") ?? location.pathname, ...parts].join(" ");
}

// A form's fields by name. Controls that share a name are one field, whose value is the list of theirs.
function fieldsOf(form) {
  const groups = new Map();
  for (const control of all("input[name], textarea[name], select[name]", form)) {
    const isKept = control.type !== "hidden" || "kept" in control.dataset;
    if (!isKept || CONFIRMATIONS.includes(control.name) || control.closest("[data-unkept]")) continue;
    groups.set(control.name, [...(groups.get(control.name) ?? []), control]);
  }
  return [...groups].map(([name, group]) => {
    const areBoxes = ["checkbox", "radio"].includes(group[0].type);
    const offers = (control, value) => !control.options || [...control.options].some((one) => one.value === value);
    const read = () => JSON.stringify(group.filter((one) => !areBoxes || one.checked).map((one) => one.value));
    const allows = (typed) => {
      const values = JSON.parse(typed);
      if (areBoxes) return values.every((value) => group.some((box) => box.value === value));
      return values.length === group.length && values.every((value, at) => offers(group[at], value));
    };
    const write = (typed) => {
      const values = JSON.parse(typed);
      group.forEach((control, at) => {
        const [property, value] = areBoxes ? ["checked", values.includes(control.value)] : ["value", values[at]];
        if (control[property] === value) return;
        control[property] = value;
        reveal(control);
        control.dispatchEvent(new Event("change", { bubbles: true }));
      });
    };
    return { name, read, write, allows, shown: read() };
  });
}

function reveal(element) {
  for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}

function showNotice(form, template) {
  const notice = document.getElementById(template).content.firstElementChild.cloneNode(true);
  const place = form.querySelector("[data-draft-notices]") ?? form.querySelector(":scope > h2");
  if (place) place.after(notice);
  else form.prepend(notice);
  notice.querySelector("[data-discard]").addEventListener("click", () => {
    sessionStorage.removeItem(DRAFTS + nameOf(form));
    location.reload();
  });
  return notice;
}

// Unsaved work is kept in the tab until its form is accepted: each changed field, with the value that it replaced.
// A draft comes back by itself only over that same value, so it never hides what someone has saved since.
function keepDraft(form) {
  const key = DRAFTS + nameOf(form);
  const fields = fieldsOf(form);
  const draft = new Map(JSON.parse(sessionStorage.getItem(key)) ?? []);
  const typed = (field) => draft.get(field.name).typed;
  // A refused form shows what was typed, and not what is saved.
  const wasRefused = document.body.dataset.refused === nameOf(form);
  const saved = new Map(fields.map((field) => [field, (wasRefused && draft.get(field.name)?.was) || field.shown]));

  const keep = (event) => {
    for (const field of fields.filter((one) => one.name === event.target.name || one.read() !== one.shown)) {
      if (field.read() === saved.get(field)) draft.delete(field.name);
      else draft.set(field.name, { was: saved.get(field), typed: field.read() });
    }
    try {
      sessionStorage.setItem(key, JSON.stringify([...draft]));
    } catch {
      sessionStorage.removeItem(key); // It is too large to keep, and an older draft would mislead.
    }
  };
  const restore = (some) => {
    for (const field of some) if (field.allows(typed(field))) field.write(typed(field));
    const isWork = some.some((field) => field.name !== "id"); // Ticked rows are plain to see.
    if (isWork && !wasRefused && !form.querySelector("[data-restored]")) showNotice(form, "draft-restored");
  };

  const unsaved = fields.filter((field) => draft.has(field.name) && typed(field) !== field.shown);
  const fits = (field) => draft.get(field.name).was === saved.get(field) && field.allows(typed(field));
  const overtaken = unsaved.filter((field) => !fits(field) && field.name !== "id");
  restore(unsaved.filter(fits));
  if (overtaken.length) {
    const offer = showNotice(form, "draft-overtaken");
    for (const field of overtaken) {
      const line = offer.querySelector(".text").appendChild(document.createElement("div"));
      line.dataset.draftOf = field.name;
      line.textContent = JSON.parse(typed(field)).join(", ") || "(empty)";
    }
    offer.querySelector("[data-use]").addEventListener("click", (event) => {
      restore(overtaken.filter((field) => draft.has(field.name)));
      keep(event);
      offer.remove();
    });
  }
  form.addEventListener("input", keep);
  form.addEventListener("change", keep);
}

function keepDrafts() {
  const { saved } = document.body.dataset;
  for (const key of saved ? Object.keys(sessionStorage) : []) {
    if (`${key} `.startsWith(`${DRAFTS}${saved} `)) sessionStorage.removeItem(key);
  }
  for (const form of all("form").filter(isPost)) keepDraft(form);
}

function sendByKey() {
  document.addEventListener("keydown", (event) => {
    const form = event.target.closest("form");
    if (event.defaultPrevented || !form || event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit(form.querySelector("button.primary[name]"));
  });
}

// The server is asked first whether it is there. Should the reply be lost after all, `once` makes a repeat harmless.
async function send(form, button) {
  const isReachable = await fetch(document.body.dataset.alive, { signal: AbortSignal.timeout(20_000) }).then(
    (reply) => reply.ok,
    () => false,
  );
  document.querySelector("[data-offline]").hidden = isReachable;
  if (!isReachable) return false;
  const added = button?.name ? [[button.name, button.value]] : [];
  if (isPost(form)) added.push(["form_name", nameOf(form)], ["once", crypto.getRandomValues(new Uint32Array(4)).join("-")]);
  const inputs = added.map(([name, value]) => Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  const action = form.getAttribute("action") ?? "";
  form.append(...inputs);
  form.setAttribute("action", button?.getAttribute("formaction") ?? action);
  if ("signOut" in form.dataset) sessionStorage.clear();
  HTMLFormElement.prototype.submit.call(form); // A field named `submit` would hide the form's own.
  form.setAttribute("action", action);
  for (const input of inputs) input.remove();
  return true;
}

// Every wait shows progress, and a form is not sent again while it waits.
function sendForms() {
  const bar = document.querySelector(".working");
  let timer;
  const begin = () => {
    clearTimeout(timer);
    timer = setTimeout(() => (bar.hidden = false), 120);
  };
  const end = () => {
    clearTimeout(timer);
    bar.hidden = true;
    for (const form of all("form")) delete form.dataset.sent;
  };
  addEventListener("beforeunload", begin);
  addEventListener("pageshow", end);
  addEventListener("online", () => (document.querySelector("[data-offline]").hidden = true));
  // The browser shows a download's own progress.
  document.addEventListener("click", (event) => event.target.closest("a[download]") && setTimeout(end, 1000));
  addEventListener("submit", async (event) => {
    if (event.defaultPrevented) return;
    event.preventDefault();
    const [form, button] = [event.target, event.submitter];
    if (form.dataset.sent || (button?.dataset.confirm && !confirm(button.dataset.confirm))) return;
    form.dataset.sent = "yes";
    begin();
    if (!(await send(form, button))) end();
    else if ("download" in form.dataset) setTimeout(end, 3000);
  });
}

// The server names the field that an error is about. Without this script, the error stays at the top of the page.
function placeErrors() {
  const messages = all("[data-beside]");
  if (!messages.length) return;
  const form = all("form").find((one) => nameOf(one) === document.body.dataset.refused) ?? document;
  const name = CSS.escape(messages[0].dataset.beside);
  const place = form.querySelector(`[data-field="${name}"]`) ?? form.querySelector(`[name="${name}"]:not([type=hidden])`);
  if (!place) return;
  const control = place.matches("[name]") ? place : place.querySelector("input:not([type=hidden]), textarea, select");
  const label = place.closest("label") ?? place;
  (label.parentElement.matches(".row") ? label.parentElement : label).after(...messages);
  messages.forEach((message, at) => {
    message.classList.add("beside");
    message.id = `field-error-${at}`;
  });
  reveal(place);
  control?.setAttribute("aria-invalid", "true");
  control?.setAttribute("aria-describedby", messages.map((message) => message.id).join(" "));
  control?.focus({ preventScroll: true });
  messages[0].scrollIntoView({ block: "center" });
}

// A part with `data-shown-if="name=value"` goes with one radio button of its form.
function showChosenParts() {
  for (const part of all("[data-shown-if]")) {
    const [name, value] = part.dataset.shownIf.split("=");
    const button = part.closest("form, fieldset:disabled").querySelector(`[name="${name}"][value="${value}"]`);
    const update = () => (part.hidden = !button.checked);
    button.form?.addEventListener("change", update);
    update();
  }
}

// What was foretold must not be saved once the form says something else.
function withdrawForecast() {
  const forecast = document.querySelector("[data-forecast]");
  forecast && document.addEventListener("input", () => forecast.remove());
  for (const link of all("[data-drop-draft]")) {
    link.addEventListener("click", () => sessionStorage.removeItem(DRAFTS + link.dataset.dropDraft));
  }
}

keepDrafts();
showChosenParts();
withdrawForecast();
sendByKey();
sendForms();
document.addEventListener("DOMContentLoaded", placeErrors);
