// Shows each field that holds JSON as rows and controls. The JSON is what the form sends, and what a draft keeps.
// It is written only when a person changes something, so a field that was left alone goes back as it came.
"use strict";

const letter = (index) => String.fromCharCode(65 + index);
const textOrValue = (at, value) => (typeof value === "string" ? textBox(at, value) : anyValue(at, value));

function listEditor(at, items = at.editor.setting("noun") === "answer" ? [""] : []) {
  const labels = at.editor.setting("labels") ?? [];
  const choices = [["", "Choose a label…"], ...labels.map((label) => [label, label])];
  const draw = (item, place) => ({ body: labels.length ? chooser(place, choices, item) : textOrValue(place, item) });
  return rows(at, items, { noun: at.editor.setting("noun") ?? "item", draw, fresh: () => "" });
}

function optionsEditor(at, items) {
  const fresh = () => Members.of({ option: "", right: false });
  const shown = items ?? [fresh(), fresh()];
  const draw = (item, place, index) => {
    if (!(item instanceof Members && item.has("option"))) return { body: anyValue(place, item) };
    const rightAt = place.at(item, "right", `${place.label} is right`);
    const choose = (isRight) => {
      if (isRight && !at.editor.setting("takes_several")) for (const other of shown) other.set?.("right", false);
      rightAt.rearrange(isRight);
    };
    const tick = tickBox(rightAt, letter(index), item.get("right") === true, choose);
    const text = textOrValue(place.at(item, "option", place.label), item.get("option"));
    text.dataset.first = "";
    return { body: [tick, text], className: "option" };
  };
  return rows(at, shown, { noun: "option", title: (index) => `option ${letter(index)}`, draw, fresh, most: 26 });
}

function assertionsEditor(at, items = []) {
  const takesList = (type) => /-(any|all)$/.test(type);
  const draw = (item, place) => {
    const [type, value] = [member(item, "type"), member(item, "value")];
    if (typeof type !== "string") return { body: anyValue(place, item) };
    const typeAt = place.at(item, "type", `Kind of ${place.label.toLowerCase()}`);
    const choose = (chosen) => {
      const texts = [item.get("value") ?? ""].flat().map(asText);
      item.set("value", chosen === "is-json" ? undefined : takesList(chosen) ? texts : texts.join(", "));
      typeAt.rearrange(chosen);
    };
    const valueAt = place.at(item, "value", place.label);
    const title = (index) => `text ${index + 1} of ${place.label.toLowerCase()}`;
    const drawText = (text, own) => ({ body: textOrValue(own, text) });
    const others = item.pairs.filter(([key]) => !["type", "value"].includes(key)).map(([key, own]) => `${key}: ${asText(own)}`);
    const body = [
      Array.isArray(value) && rows(valueAt, value, { noun: "text", title, draw: drawText, fresh: () => "" }),
      !Array.isArray(value) && value !== undefined && textOrValue(valueAt, value),
      others.length > 0 && make("small", { className: "text" }, `It keeps ${others.join(", ")}`),
    ];
    return { head: [make("span", { className: "quiet" }, "The output"), chooser(typeAt, at.editor.setting("types"), type, choose)], body };
  };
  return rows(at, items, { noun: "assertion", draw, fresh: () => Members.of({ type: "icontains", value: "" }) });
}

function treeEditor(at, value) {
  const like = at.editor.setting("like");
  const shown = value ?? (like instanceof Members || Array.isArray(like) ? parseJson(formatJson(like)) : new Members());
  return valueOfKind(at, shown, kindOf(shown));
}

const EDITORS = { list: listEditor, options: optionsEditor, assertions: assertionsEditor, tree: treeEditor, chat: chatEditor, tools: toolsEditor, calls: callsEditor };

class Editor {
  constructor(element) {
    this.element = element;
    this.kind = element.dataset.kind;
    this.source = element.querySelector("textarea");
    this.view = element.querySelector(".view");
    this.toggle = element.querySelector("[data-toggle]");
    this.settings = parseJson(element.dataset.settings);
    this.isTouched = false;
    this.toggle.hidden = false;
    this.toggle.addEventListener("click", () => this.show(!this.source.hidden));
    this.source.addEventListener("change", () => this.source.hidden && this.show(true)); // A draft has come back.
    this.show(true);
    if (this.kind !== "tools") this.toolsSource?.addEventListener("input", () => this.source.hidden && this.draw());
  }

  setting = (name) => this.settings.get(name) ?? undefined;

  get toolsSource() {
    return document.querySelector("[data-kind=tools] > textarea");
  }

  offeredTools() {
    const items = this.toolsSource ? parsedOr(this.toolsSource.value, []) : this.setting("tools");
    return toolsIn(Array.isArray(items) ? items : []);
  }

  // As rows if they are wanted and the text allows it, or else as JSON.
  show(asRows) {
    const text = this.source.value;
    this.value = text.trim() ? parsedOr(text, null) : undefined;
    this.loaded = { text, spelled: this.spelled() };
    const fits = this.value === undefined || Array.isArray(this.value) || (this.kind === "tree" && this.value instanceof Members);
    this.source.hidden = asRows && fits;
    this.element.querySelector("[data-misfit]").hidden = fits || !asRows;
    this.toggle.textContent = this.source.hidden ? "Show as JSON" : "Back to the form";
    if (this.source.hidden) this.draw();
    else this.view.replaceChildren();
  }

  spelled = () => (this.value === undefined ? "" : formatJson(this.value));

  put = (value) => {
    this.value = value;
    this.isTouched = true;
    const text = this.spelled();
    this.source.value = text === this.loaded.spelled ? this.loaded.text : text;
    this.source.dispatchEvent(new Event("input", { bubbles: true }));
  };

  draw(focus) {
    const root = new Place(this, this.source.name, this.element.dataset.label, this.put);
    this.view.replaceChildren(EDITORS[this.kind](root, this.value));
    if (focus === undefined) return;
    const row = this.view.querySelector(`[data-field="${CSS.escape(focus.replace(/:\w+$/, ""))}"]`) ?? this.view;
    const candidates = [
      this.view.querySelector(`[data-at="${CSS.escape(focus)}"]:enabled`),
      focus.match(/:(up|down)$/) && row.querySelector(":scope > .handles :enabled, :scope > .head > .handles :enabled"),
      row.querySelector("[data-first]"),
      row.querySelector("input, textarea, select, summary"),
    ];
    candidates.find((one) => one)?.focus();
  }
}

// JSON in a few lines, for a person who does not read it.
function outline(value) {
  if (Array.isArray(value)) return value.map((item) => `• ${outline(item).replaceAll("\n", " ")}`).join("\n") || "(none)";
  if (!(value instanceof Members)) return asText(value);
  if (value.has("option")) return `${outline(value.get("option"))}${value.get("right") ? " (right)" : ""}`;
  if (value.has("role") && value.has("content")) return `${outline(value.get("role"))}: ${outline(value.get("content") ?? "")}`;
  return value.pairs.map(([key, item]) => `${key}: ${outline(item)}`).join(", ");
}

function outlineDrafts() {
  for (const draft of all("[data-draft-of]")) {
    const editor = draft.closest("form").elements[draft.dataset.draftOf]?.closest?.("[data-kind]");
    if (editor) draft.textContent = `${editor.dataset.label}\n${outline(parsedOr(draft.textContent, draft.textContent))}`;
  }
}

// What the browser itself refuses is said beside its control, and stays there until it is put right.
function showInvalid() {
  const say = (event) => {
    const control = event.target;
    if (!control.closest("[data-kind]")) return;
    event.preventDefault();
    reveal(control);
    const row = control.closest(".pair, .head, .single");
    if (!row.nextElementSibling?.matches(".beside")) row.after(make("p", { className: "message error beside", role: "alert" }));
    const message = row.nextElementSibling;
    message.textContent = control.validationMessage;
    control.setAttribute("aria-invalid", "true");
    const withdraw = () => {
      message.remove();
      control.removeAttribute("aria-invalid");
    };
    control.addEventListener("input", withdraw, { once: true });
    if (!document.activeElement.matches(":invalid")) control.focus();
  };
  document.addEventListener("invalid", say, true);
}

function offerPictures() {
  for (const picker of all("[data-picture-for]")) {
    picker.addEventListener("change", () => {
      const field = picker.form.elements[picker.dataset.pictureFor];
      const reader = new FileReader();
      reader.onload = () => {
        field.value = reader.result;
        field.dispatchEvent(new Event("input", { bubbles: true }));
        picker.closest("[data-field]").querySelector(".preview").replaceChildren(make("div", { className: "piece" }, make("img", { src: reader.result, alt: "The chosen image" })));
      };
      if (picker.files.length) reader.readAsDataURL(picker.files[0]);
    });
  }
}

// The labels that the dataset uses, narrowed by what is typed. They are fetched once someone is about to type.
function suggestLabels() {
  for (const place of all("[data-labels]")) {
    const field = place.closest("form").elements[place.dataset.labelsFor];
    const plain = (text) => text.toLowerCase().replaceAll("_", " ").trim();
    const take = (label) => {
      field.value = label;
      field.dispatchEvent(new Event("input", { bubbles: true }));
      field.focus();
    };
    const begin = async () => {
      const { labels } = await ask(place.dataset.labels).catch(() => ({ labels: [] }));
      const narrow = () => {
        const typed = labels.includes(field.value) ? [] : plain(field.value).split(" ");
        const fitting = labels.filter((label) => label !== field.value && typed.every((word) => plain(label).includes(word)));
        place.replaceChildren(...fitting.slice(0, 8).map((label) => action(label, () => take(label))));
        place.hidden = !labels.length;
      };
      field.addEventListener("input", narrow);
      narrow();
    };
    field.addEventListener("focus", begin, { once: true });
  }
}

// An output is graded by the case as its form has it now, saved or not.
function tryOutputs() {
  const form = document.querySelector("form[data-try]");
  const results = form?.querySelector("[data-results]");
  const line = ({ tone, word, grader, reason }) => {
    return make("li", {}, make("span", { className: `chip ${tone}` }, word), " ", make("b", {}, grader), make("div", { className: "text quiet" }, reason));
  };
  form?.addEventListener("submit", async (event) => {
    event.preventDefault();
    const edited = document.getElementById("case");
    if (edited && !edited.reportValidity()) return;
    const body = new URLSearchParams([...new FormData(edited ?? undefined), ...new FormData(form)]);
    results.replaceChildren(make("progress", { "aria-label": "Grading" }));
    try {
      const { summary, tone, graders } = await ask(form.getAttribute("action"), { method: "POST", body });
      results.replaceChildren(make("p", { className: `message ${tone}` }, summary), make("ul", { className: "entries" }, graders.map(line)));
    } catch (error) {
      results.replaceChildren(make("p", { className: "message error" }, error.message));
    }
  });
  if (form) document.addEventListener("input", () => results.replaceChildren()); // A verdict is for what was tried.
}

// A fold that a person has opened or closed is the same on the next case.
function rememberFolds() {
  for (const fold of all("[data-remembered]")) {
    const key = `caseline fold ${fold.dataset.remembered}`;
    if (localStorage.getItem(key)) fold.open = localStorage.getItem(key) === "open";
    fold.querySelector("summary").addEventListener("click", () => localStorage.setItem(key, fold.open ? "closed" : "open"));
  }
}

for (const element of all("[data-kind]")) new Editor(element);
outlineDrafts();
showInvalid();
offerPictures();
suggestLabels();
tryOutputs();
rememberFolds();
