// The editors of a chat, of the tools on offer and of calls. What they have no control for stays as it is.
"use strict";

const SCHEMA_KEYS = ["parameters", "input_schema", "inputSchema", "parametersJsonSchema"];
const ROLES = [["system", "System"], ["user", "User"], ["assistant", "Assistant"], ["tool", "Tool result"]];
const unfolded = new WeakSet();

// The object that has the name of a tool or a call, whichever provider's spelling it has.
function bodyOf(item) {
  const body = member(item, "function") ?? member(item, "toolSpec") ?? item;
  return typeof member(body, "name") === "string" ? body : undefined;
}

function schemaOf(body) {
  const schema = SCHEMA_KEYS.map((key) => member(body, key)).find((one) => one instanceof Members);
  return member(schema, "json") ?? schema;
}

// The tools on offer, each with its `name`, `description` and `schema`.
function toolsIn(items) {
  const declared = items.flatMap((item) => member(item, "functionDeclarations") ?? member(item, "function_declarations") ?? [item]);
  const described = declared.map((item) => {
    const body = bodyOf(item);
    return { name: body?.get("name") ?? item, description: member(body, "description"), schema: schemaOf(body) };
  });
  return described.filter(({ name }) => name && typeof name === "string");
}

// The tool of a call: a choice among those on offer, or else a name to type.
function toolChoice(at, body, chosen) {
  const offered = at.editor.offeredTools();
  const place = at.at(body, "name", `Tool of ${at.label.toLowerCase()}`);
  if (offered.length) {
    const choose = (name) => {
      chosen(offered.find((tool) => tool.name === name));
      place.rearrange(name);
    };
    const choices = offered.map(({ name }) => [name, name]);
    return chooser(place, body.get("name") ? choices : [["", "Choose a tool…"], ...choices], body.get("name"), choose);
  }
  const id = `names-${crypto.getRandomValues(new Uint32Array(1))}`;
  const names = make("datalist", { id }, (at.editor.setting("names") ?? []).map((value) => make("option", { value })));
  return [lineBox(place, body.get("name"), { list: id, placeholder: "The tool's name", className: "mono" }), names];
}

// What is left of some arguments once another tool is chosen.
function argumentsFor(tool, given) {
  const properties = member(tool?.schema, "properties");
  const kept = new Members(given.pairs.filter(([key]) => properties?.has(key)));
  for (const key of [member(tool?.schema, "required") ?? []].flat()) {
    if (kindIn(member(properties, key)) === "array" && !kept.has(key)) kept.set(key, []);
  }
  return kept;
}

function callsEditor(at, calls) {
  const offered = at.editor.offeredTools();
  const areMade = at.editor.setting("are_made");
  const draw = (call, place) => {
    if (bodyOf(call) !== call) return { body: anyValue(place, call) };
    const tool = offered.find(({ name }) => name === call.get("name"));
    const given = call.get("arguments");
    const chosen = (other) => given instanceof Members && call.set("arguments", argumentsFor(other, given));
    const any = place.within("any", `Any arguments will do for ${place.label.toLowerCase()}`);
    const allowAny = (isAny) => place.rearrange(call.set("arguments", isAny ? undefined : argumentsFor(tool, new Members())), any.path);
    const values = new Place(at.editor, place.path, place.label, (members) => place.put(call.set("arguments", members)));
    const hasFields = given instanceof Members && (tool || !offered.length || given.pairs.length > 0);
    const body = [
      typeof tool?.description === "string" && make("small", { dir: "auto" }, tool.description),
      hasFields && fields(values, given, tool?.schema, "argument"),
      !areMade && tickBox(any, "Any arguments will do", given === undefined, allowAny),
    ];
    return { head: toolChoice(place, call, chosen), body };
  };
  const fresh = () => {
    const only = offered.length === 1 ? offered[0] : undefined;
    const given = offered.length || areMade ? argumentsFor(only, new Members()) : undefined;
    return Members.of({ name: only?.name ?? "" }).set("arguments", given);
  };
  // No rows may mean that calls are not graded, or that there must be none. A person says which.
  const listed = new Place(at.editor, at.path, at.label, (items) => at.put(items.length ? items : undefined));
  const none = at.within("none", "No tool may be called");
  const forbid = (isForbidden) => at.rearrange(isForbidden ? [] : undefined, none.path);
  const more = !areMade && !calls?.length && tickBox(none, none.label, calls !== undefined, forbid);
  return rows(listed, calls ?? [], { noun: "call", draw, fresh, more });
}

// A new tool is spelled like those beside it.
function freshTool(like) {
  const body = bodyOf(like);
  const key = SCHEMA_KEYS.find((name) => body?.has(name)) ?? SCHEMA_KEYS[0];
  const schema = Members.of({ type: "object", properties: new Members() });
  const fresh = Members.of({ name: "", description: "", [key]: member(member(body, key), "json") ? Members.of({ json: schema }) : schema });
  if (member(like, "toolSpec")) return Members.of({ toolSpec: fresh });
  if (body && body === like) return fresh.set("type", like.get("type"));
  return Members.of({ type: "function", function: fresh });
}

function parameters(at, body) {
  const schema = schemaOf(body) ?? Members.of({ type: "object" });
  const properties = member(schema, "properties") instanceof Members ? schema.get("properties") : new Members();
  const required = () => [schema.get("required") ?? []].flat();
  const changed = () => {
    if (!schemaOf(body)) body.set(SCHEMA_KEYS[0], schema);
    if (schema.has("required")) schema.set("required", required().filter(properties.has));
    schema.set("properties", properties);
    at.put(body);
  };
  const draw = (pair, row) => {
    const [, own] = pair;
    const place = new Place(at.editor, row.path, row.label, changed);
    const follow = (before, after) => schema.has("required") && schema.set("required", required().map((key) => (key === before ? after : key)));
    const name = keyBox(place.within("name", `Name of ${row.label.toLowerCase()}`, changed), properties, pair, follow);
    if (!(own instanceof Members)) return { body: name };
    const kinds = [[undefined, "Any value"], ["integer", "Whole number"], ...KINDS.slice(0, -1)];
    const kind = place.at(own, "type", `Kind of ${row.label.toLowerCase()}`);
    const chooseKind = (type) => {
      if (type === "array" && !own.has("items")) own.set("items", Members.of({ type: "string" }));
      kind.put(type);
    };
    const require = (isRequired) => {
      schema.set("required", [...required().filter((key) => key !== pair[0]), ...(isRequired ? [pair[0]] : [])]);
      changed();
    };
    const about = member(own, "description") ?? "";
    return {
      head: [name, chooser(kind, kinds, own.get("type"), chooseKind), tickBox(place.within("required", `${row.label} is required`), "Required", required().includes(pair[0]), require)],
      body: textBox(place.at(own, "description", `Description of ${row.label.toLowerCase()}`), asText(about), { placeholder: "What it is" }),
    };
  };
  const fresh = () => ["", Members.of({ type: "string" })];
  const title = (index) => `argument ${index + 1} of ${at.label.toLowerCase()}`;
  return rows(at.within("arguments", at.label, changed), properties.pairs, { noun: "argument", title, draw, fresh });
}

function toolsEditor(at, items = []) {
  const draw = (item, row) => {
    const body = bodyOf(item);
    if (!body) return { body: typeof item === "string" ? lineBox(row, item) : anyValue(row, item) };
    const place = new Place(at.editor, row.path, row.label, () => row.put(item));
    const about = asText(body.get("description") ?? "");
    const summary = make("summary", {}, make("b", { className: "mono" }, body.get("name") || "A new tool"), " ", make("span", { className: "quiet" }, about));
    const controls = [
      captioned("Name", lineBox(place.at(body, "name", `Name of ${row.label.toLowerCase()}`), body.get("name"), { className: "mono" })),
      captioned("What it does", textBox(place.at(body, "description", `What it does: ${row.label.toLowerCase()}`), about)),
      parameters(place, body),
    ];
    const ontoggle = (event) => (event.target.open ? unfolded.add(item) : unfolded.delete(item));
    const open = unfolded.has(item) || !body.get("name");
    return { body: make("details", { open, ontoggle }, summary, make("div", { className: "stack tight" }, controls)), className: "offered" };
  };
  const known = at.editor.setting("known") ?? [];
  const present = toolsIn(items).map(({ name }) => name);
  const others = known.flatMap((item) => toolsIn([item]).slice(0, 1).map(({ name }) => [item, name])).filter(([, name]) => !present.includes(name));
  const borrow = (item) => at.rearrange([...items, parseJson(formatJson(item))], `${at.path}:add`);
  const more = others.length > 0 && chooser(at.within("known", "Add a tool of other cases"), [[undefined, "Add a tool of other cases…"], ...others], undefined, borrow);
  return rows(at, items, { noun: "tool", draw, fresh: () => freshTool(items[0] ?? known[0]), more });
}

// The calls that an assistant made in one turn. A provider gives their arguments as JSON text.
function madeCalls(at, calls, everyId) {
  const draw = (call, row) => {
    const body = bodyOf(call);
    if (!body) return { body: anyValue(row, call) };
    const place = new Place(at.editor, row.path, row.label, () => row.put(call));
    const written = body.get("arguments");
    const given = typeof written === "string" ? parsedOr(written || "{}", undefined) : (written ?? new Members());
    const store = (members) => body.set("arguments", typeof written === "string" ? formatJson(members, null) : members);
    const head = toolChoice(place, body, (tool) => given instanceof Members && store(argumentsFor(tool, given)));
    if (!(given instanceof Members)) return { head, body: anyValue(place.at(body, "arguments", `Arguments of ${row.label}`), written) };
    const values = new Place(at.editor, row.path, row.label, (members) => place.put(store(members)));
    return { head, body: fields(values, given, at.editor.offeredTools().find(({ name }) => name === body.get("name"))?.schema, "argument") };
  };
  const fresh = () => {
    let number = everyId.length + 1;
    while (everyId.includes(`call_${number}`)) number += 1;
    return Members.of({ id: `call_${number}`, type: "function", function: Members.of({ name: "", arguments: "{}" }) });
  };
  return rows(at, calls, { noun: "call", title: (index) => `call ${index + 1} of ${at.label.toLowerCase()}`, draw, fresh });
}

function parsedOr(text, otherwise) {
  try {
    return parseJson(text);
  } catch {
    return otherwise;
  }
}

// One part of a turn that has several, such as a text and an image. A remote image is loaded only on a click.
function turnPart(part, at) {
  if (typeof member(part, "text") === "string") return { body: textBox(at.at(part, "text", at.label), part.get("text")) };
  const picture = member(part, "image_url");
  const address = member(picture, "url") ?? picture;
  if (typeof address !== "string") return { body: anyValue(at, part) };
  const isStored = /^images\/[0-9a-f]{64}\.[a-z0-9]+$/.test(address);
  const image = () => make("img", { referrerPolicy: "no-referrer", src: isStored ? `/app/${address}` : address, alt: "An image in this turn" });
  if (isStored || address.startsWith("data:image/")) return { body: make("div", { className: "piece" }, image()) };
  const loading = action("Load the image", (event) => event.target.replaceWith(image()));
  return { body: make("div", { className: "piece" }, loading, make("div", { className: "text quiet" }, address)) };
}

function chatEditor(at, turns = [Members.of({ role: "user", content: "" })]) {
  const callsIn = (some) => some.flatMap((turn) => [member(turn, "tool_calls") ?? []].flat()).filter((call) => typeof member(call, "id") === "string");
  const draw = (turn, place, index) => {
    if (typeof member(turn, "role") !== "string") return { body: anyValue(place, turn) };
    const [role, content, calls] = ["role", "content", "tool_calls"].map(turn.get);
    const earlier = callsIn(turns.slice(0, index));
    const roleAt = place.at(turn, "role", `Role of turn ${index + 1}`);
    const chooseRole = (chosen) => {
      turn.set("tool_call_id", chosen === "tool" ? earlier.at(-1)?.get("id") : undefined);
      roleAt.rearrange(chosen);
    };
    const hasTools = at.editor.setting("has_tools") || callsIn(turns).length > 0;
    const head = [chooser(roleAt, hasTools ? ROLES : ROLES.slice(0, -1), role, chooseRole)];
    if (role === "tool" && earlier.length) {
      const answered = earlier.map((call) => [call.get("id"), `of ${bodyOf(call)?.get("name") ?? ""} (${call.get("id")})`]);
      head.push(chooser(place.at(turn, "tool_call_id", `The call that turn ${index + 1} answers`), [[undefined, "of no call"], ...answered], turn.get("tool_call_id")));
    }
    const said = place.at(turn, "content", place.label);
    const partTitle = (number) => `part ${number + 1} of turn ${index + 1}`;
    const body = [];
    if (Array.isArray(content)) body.push(rows(said, content, { noun: "text", title: partTitle, draw: turnPart, fresh: () => Members.of({ type: "text", text: "" }) }));
    else body.push(typeof (content ?? "") === "string" ? textBox(said, content ?? "", { "data-first": "" }) : anyValue(said, content));
    if (Array.isArray(calls) || (role === "assistant" && hasTools)) {
      const made = place.within("calls", place.label, (items) => place.put(turn.set("tool_calls", items.length ? items : undefined)));
      body.push(madeCalls(made, calls ?? [], callsIn(turns).map((call) => call.get("id"))));
    }
    return { head, body, className: ROLES.some(([own]) => own === role) ? `by-${role}` : "" };
  };
  const fresh = () => Members.of({ role: ["user", "tool"].includes(member(turns.at(-1), "role")) ? "assistant" : "user", content: "" });
  return rows(at, turns, { noun: "turn", draw, fresh });
}
