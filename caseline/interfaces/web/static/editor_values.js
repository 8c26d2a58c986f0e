// The parts that all editors are made of: JSON that keeps its spelling, rows, and a control for any value.
// Each part is given `at`, its Place, and calls `at.put(value)` whenever a person has changed its value.
"use strict";

// A number as it was written. `1.50` and a 20-digit id would not survive JSON.parse.
class Numeral {
  constructor(text) {
    this.text = text;
  }
  static fits = (text) => /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(text);
}

// An object whose keys keep their order, and may be empty or the same while someone types.
class Members {
  constructor(pairs = []) {
    this.pairs = pairs;
  }
  static of = (object) => new Members(Object.entries(object));
  has = (key) => this.pairs.some(([own]) => own === key);
  get = (key) => this.pairs.find(([own]) => own === key)?.[1];
  set(key, value) {
    const pair = this.pairs.find(([own]) => own === key);
    if (value === undefined) this.pairs = this.pairs.filter((other) => other !== pair);
    else if (pair) pair[1] = value;
    else this.pairs.push([key, value]);
    return this;
  }
}

function parseJson(text) {
  JSON.parse(text); // It throws for what is no JSON.
  const tokens = text.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s,:[\]{}"]+/g);
  let next = 0;
  const until = (end, readOne) => {
    const items = [];
    while (tokens[next] !== end) items.push(readOne());
    next += 1;
    return items;
  };
  const read = () => {
    const token = tokens[next++];
    if (token === "[") return until("]", read);
    if (token === "{") return new Members(until("}", () => [read(), read()]));
    return Numeral.fits(token) ? new Numeral(token) : JSON.parse(token);
  };
  return read();
}

// With `indent` null, it is one line.
function formatJson(value, indent = "") {
  if (value instanceof Numeral) return Numeral.fits(value.text) ? value.text : JSON.stringify(value.text);
  if (!(value instanceof Members || Array.isArray(value))) return JSON.stringify(value);
  const inner = indent === null ? null : `${indent}  `;
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const items = Array.isArray(value)
    ? value.map((item) => formatJson(item, inner))
    : value.pairs.map(([key, item]) => `${JSON.stringify(key)}: ${formatJson(item, inner)}`);
  if (indent === null || !items.length) return open + items.join(", ") + close;
  return `${open}\n${inner}${items.join(`,\n${inner}`)}\n${indent}${close}`;
}

const member = (value, key) => (value instanceof Members ? value.get(key) : undefined);
const asText = (value) => (typeof value === "string" ? value : formatJson(value, null));
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// An element. Strings among the children become text, never markup.
function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-") || name === "list") element.setAttribute(name, value);
    else element[name] = value;
  }
  element.append(...children.flat().filter((child) => child));
  return element;
}

// Where a value is within its editor. The server names the same `path` when it refuses the value.
class Place {
  constructor(editor, path, label, put) {
    Object.assign(this, { editor, path, label, put });
  }
  within = (step, label, put) => new Place(this.editor, `${this.path}/${step}`, label, put);
  // The place of one key of an object that is here.
  at = (members, key, label) => this.within(key, label, (value) => this.put(members.set(key, value)));
  // For a change that adds or takes away controls. The focus goes to the place with this path.
  rearrange(value, focus = this.path) {
    this.put(value);
    this.editor.draw(focus);
  }
}

const named = (at) => ({ "aria-label": at.label, "data-at": at.path });
const action = (text, onclick, more = {}) => make("button", { type: "button", className: "small", onclick, ...more }, text);
const captioned = (text, control, hint) => make("label", { className: "field" }, make("span", {}, text), control, hint && make("small", {}, hint));

function textBox(at, text, more = {}) {
  return make("textarea", { rows: 1, dir: "auto", value: text, oninput: (event) => at.put(event.target.value), ...named(at), ...more });
}

function lineBox(at, text, more = {}) {
  return make("input", { dir: "auto", value: text, oninput: (event) => at.put(event.target.value), ...named(at), ...more });
}

// `choices` are pairs of a value and its name. A present value that is not among them is offered too.
function chooser(at, choices, present, choose = at.put) {
  const isPresent = ([value]) => formatJson(value) === formatJson(present);
  const offered = choices.some(isPresent) ? choices : [...choices, [present, asText(present)]];
  const options = offered.map((choice) => make("option", { selected: isPresent(choice) }, choice[1]));
  return make("select", { onchange: (event) => choose(offered[event.target.selectedIndex][0]), ...named(at) }, options);
}

function tickBox(at, text, checked, tick = at.put) {
  const box = make("input", { type: "checkbox", checked, onchange: (event) => tick(event.target.checked), ...named(at) });
  return make("label", { className: "choice" }, box, make("span", {}, text));
}

// Rows to add, remove and reorder. `draw` gives a row's `body`, and its `head` if it has one.
function rows(at, items, { noun, draw, fresh, title = (index) => `${noun} ${index + 1}`, more = [], most = Infinity }) {
  const drawn = items.map((item, index) => {
    const place = at.within(index, capital(title(index)), (value) => {
      items[index] = value;
      at.put(items);
    });
    const move = (sign, word, to) => {
      const swap = () => {
        [items[index], items[to]] = [items[to], items[index]];
        at.rearrange(items, `${at.path}/${to}:${word}`);
      };
      const about = { "aria-label": `Move ${title(index)} ${word}`, "data-at": `${place.path}:${word}`, title: `Move ${word}` };
      return action(sign, swap, { ...about, disabled: !(to in items) });
    };
    const remove = () => {
      items.splice(index, 1);
      at.rearrange(items, `${at.path}:add`);
    };
    const buttons = [move("↑", "up", index - 1), move("↓", "down", index + 1), action("✕", remove, { "aria-label": `Remove ${title(index)}`, title: "Remove" })];
    const { head, body, className = "" } = draw(item, place, index);
    const handles = make("div", { className: "handles" }, buttons);
    const content = head ? [make("div", { className: "head" }, head, handles), body] : [body, handles];
    const row = make("div", { className: `${head ? "unit" : "single"} ${className}`, "data-field": place.path }, content.flat());
    return make("li", {}, row);
  });
  const add = () => {
    items.push(fresh());
    at.rearrange(items, `${at.path}/${items.length - 1}`);
  };
  const adding = action(`Add ${/^[aeiou]/.test(noun) ? "an" : "a"} ${noun}`, add, { "data-at": `${at.path}:add`, disabled: items.length >= most });
  return make("div", { className: "rows" }, drawn.length > 0 && make("ol", {}, drawn), make("div", { className: "row" }, adding, more));
}

const KINDS = [["string", "Text"], ["number", "Number"], ["boolean", "Yes or no"], ["array", "List"], ["object", "Group of fields"], ["null", "Nothing"]];
const OTHER_SPELLINGS = { str: "string", float: "number", int: "integer", bool: "boolean", dict: "object" };

function kindOf(value) {
  if (value instanceof Numeral) return "number";
  if (value instanceof Members) return "object";
  return Array.isArray(value) ? "array" : value === null ? "null" : typeof value;
}

// The one type that a JSON schema allows beside null, or nothing.
function kindIn(schema) {
  const names = [member(schema, "type") ?? []].flat().filter((name) => name !== "null");
  const name = names.length === 1 ? asText(names[0]).toLowerCase() : "";
  const kind = OTHER_SPELLINGS[name] ?? name;
  return kind === "integer" || KINDS.some(([own]) => own === kind) ? kind : "";
}

function converted(value, kind) {
  const text = value instanceof Numeral ? value.text : typeof value === "string" ? value : "";
  return { string: text, number: new Numeral(text.trim()), boolean: false, array: [], object: new Members(), null: null }[kind];
}

// A control for any value. Where no schema says what it is, a person chooses that too.
function anyValue(at, value, schema) {
  const wanted = kindIn(schema).replace("integer", "number");
  const allowed = member(schema, "enum");
  if (Array.isArray(allowed)) return chooser(at, [[undefined, "Not given"], ...allowed.map((one) => [one, asText(one)])], value);
  const isMistyped = wanted === "number" && typeof value === "string";
  if (wanted && (value === undefined || isMistyped || kindOf(value) === wanted)) return valueOfKind(at, value, wanted, schema);
  const kind = value === undefined ? "string" : kindOf(value);
  const kinds = new Place(at.editor, `${at.path}:kind`, `Kind of ${at.label}`);
  const choice = chooser(kinds, KINDS, kind, (chosen) => at.rearrange(converted(value, chosen), kinds.path));
  return make("div", { className: `kinded ${kind}` }, choice, valueOfKind(at, value, kind, schema && new Members()));
}

// With a schema, an empty control means that the value is not given.
function valueOfKind(at, value, kind, schema) {
  const emptied = (isEmpty) => new Place(at.editor, at.path, at.label, (typed) => at.put(schema && isEmpty(typed) ? undefined : typed));
  if (kind === "string") return textBox(emptied((text) => !text), value ?? "");
  if (kind === "number") return numberBox(at, value, kindIn(schema));
  if (kind === "boolean") return chooser(at, [...(schema ? [[undefined, "Not given"]] : []), [true, "Yes"], [false, "No"]], value);
  if (kind === "object") return fields(emptied((members) => !members.pairs.length), value ?? new Members(), schema);
  if (kind === "null") return null;
  const items = value ?? [];
  const itemSchema = member(schema, "items");
  const fresh = () => converted("", kindIn(itemSchema).replace("integer", "number") || (items.length ? kindOf(items.at(-1)) : "string"));
  const draw = (item, place) => {
    const kept = new Place(place.editor, place.path, place.label, (typed) => place.put(typed === undefined ? fresh() : typed));
    return { body: anyValue(kept, item, itemSchema) };
  };
  return rows(at, items, { noun: "item", title: (index) => `${at.label}, item ${index + 1}`, draw, fresh });
}

// The server refuses a number that does not fit its schema. Without one, it would take the slip for a text.
function numberBox(at, value, isChecked) {
  const box = lineBox(at, value?.text ?? value ?? "", { inputMode: "decimal", className: "numeral" });
  const check = () => box.setCustomValidity(isChecked || Numeral.fits(box.value.trim()) ? "" : "This must be a number, such as 7 or 2.5.");
  box.oninput = () => {
    check();
    at.put(isChecked && !box.value.trim() ? undefined : new Numeral(box.value.trim()));
  };
  check();
  return box;
}

// The name of one of an object's pairs.
function keyBox(at, members, pair, renamed = () => {}) {
  const box = lineBox(at, pair[0], { placeholder: "Name", className: "key" });
  const isTaken = () => members.pairs.some((other) => other !== pair && other[0] === pair[0]);
  const check = () => box.setCustomValidity(!pair[0] ? "Give this a name, or remove it." : isTaken() ? "Another field has this name." : "");
  box.oninput = () => {
    renamed(pair[0], box.value);
    pair[0] = box.value;
    for (const other of all(".key", at.editor.view)) other.check();
    at.put(members);
  };
  box.check = check;
  if (at.editor.isTouched) check();
  return box;
}

// An object: a field for each property of its schema, and a name and a value for every other pair.
function fields(at, members, schema, noun = "field") {
  const properties = member(schema, "properties")?.pairs ?? [];
  const required = [member(schema, "required") ?? []].flat();
  const described = properties.map(([key, own]) => {
    const control = anyValue(at.at(members, key, key), members.get(key), own instanceof Members ? own : new Members());
    const caption = make("span", {}, make("bdi", { className: "mono" }, key), required.includes(key) && make("small", {}, " required"));
    const about = member(own, "description");
    const hint = typeof about === "string" && make("small", { dir: "auto" }, about);
    return make("div", { className: "pair", "data-field": `${at.path}/${key}` }, caption, make("div", {}, control, hint));
  });
  const others = members.pairs.filter(([key]) => !properties.some(([own]) => own === key)).map((pair) => {
    const number = members.pairs.indexOf(pair) + 1;
    const place = at.within(`#${number}`, pair[0] || `Value of ${noun} ${number}`, (value) => {
      pair[1] = value;
      at.put(members);
    });
    const remove = () => {
      members.pairs.splice(members.pairs.indexOf(pair), 1);
      at.rearrange(members, `${at.path}:add`);
    };
    const key = keyBox(at.within(`#${number}:name`, `Name of ${noun} ${number}`, at.put), members, pair);
    const removal = action("✕", remove, { "aria-label": `Remove ${pair[0] || `${noun} ${number}`}`, title: "Remove" });
    return make("div", { className: "pair free" }, key, anyValue(place, pair[1]), make("div", { className: "handles" }, removal));
  });
  const add = () => {
    members.pairs.push(["", ""]);
    at.rearrange(members, `${at.path}/#${members.pairs.length}:name`);
  };
  const isOpen = !member(schema, "properties");
  const adding = isOpen && make("div", {}, action(`Add ${noun === "argument" ? "an" : "a"} ${noun}`, add, { "data-at": `${at.path}:add` }));
  return make("div", { className: "pairs" }, described, others, adding);
}
