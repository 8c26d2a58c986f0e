// The steps of an import. It uses `all` and `ask` from pages.js.
"use strict";

function upload(form, file) {
  const status = form.querySelector("[data-upload]");
  const [bar, label] = [status.querySelector("progress"), status.querySelector("p")];
  const problem = form.querySelector("[data-problem]");
  const fail = (text) => {
    status.hidden = true;
    problem.textContent = text.replaceAll("`", "");
    problem.hidden = false;
    form.querySelector("[type=file]").value = "";
  };
  problem.hidden = true;
  // A browser shows a server's refusal only once it has sent the whole file.
  if (file.size > Number(form.dataset.mostBytes)) return fail(`${file.name}: ${form.dataset.tooLarge}`);

  const given = new FormData(form);
  const query = new URLSearchParams({ name: file.name, size: file.size });
  query.set("dataset", given.get("into")); // A field named `dataset` would hide the form's own.
  query.set("replaces", given.get("replaces") ?? "");
  const request = new XMLHttpRequest();
  request.open("POST", `${form.dataset.uploadTo}?${query}`);
  request.responseType = "json";
  request.setRequestHeader("Accept", "application/json");
  request.setRequestHeader("Content-Type", "application/octet-stream");
  request.setRequestHeader("X-Form-Token", given.get("form_token"));
  request.upload.onprogress = (event) => {
    bar.value = event.loaded / event.total;
    label.textContent = `Sending ${file.name}: ${Math.floor(100 * bar.value)}%`;
  };
  request.onerror = () => fail("The file did not reach the server. Try again.");
  request.onload = () => {
    if (request.status !== 200) return fail(request.response?.detail ?? `The server answered ${request.status}.`);
    bar.removeAttribute("value");
    label.textContent = `Reading ${file.name}…`;
    location.assign(request.response.next);
  };
  bar.value = 0;
  label.textContent = `Sending ${file.name}`;
  status.hidden = false;
  request.send(file);
}

function takeFiles() {
  const form = document.querySelector("form[data-upload-to]");
  if (!form) return;
  const zone = form.querySelector(".drop");
  form.querySelector("[type=file]").addEventListener("change", (event) => {
    if (event.target.files.length) upload(form, event.target.files[0]);
  });
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  document.addEventListener("dragleave", () => zone.classList.remove("over"));
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    if (event.dataTransfer.files.length) upload(form, event.dataTransfer.files[0]);
  });
  for (const field of all("[data-kind]", form)) {
    field.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault(); // Enter would press the form's first button.
      form.querySelector(`button[value=${field.dataset.kind}]`).click();
    });
  }
}

// The server does the same. This shows it at once.
function keepOneOutput() {
  const roles = all("select[name=role]");
  for (const chosen of roles) {
    chosen.addEventListener("change", () => {
      if (chosen.value !== "output") return;
      for (const other of roles) if (other !== chosen && other.value === "output") other.value = "skip";
    });
  }
}

// What is shown of the file is for the choices that were last checked.
function markUnchecked() {
  const form = document.querySelector("form[data-columns]");
  form?.addEventListener("change", (event) => {
    if (["output", "sample", "new_class"].includes(event.target.name)) return;
    for (const hint of all("[data-unchecked]", form)) hint.hidden = false;
  });
  form?.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey || !event.target.matches("input")) return;
    event.preventDefault(); // Enter would press the form's first button.
    form.querySelector(`button[value=${event.target.name === "sample" ? "try" : "check"}]`)?.click();
  });
}

function countSplit() {
  const form = document.querySelector("form[data-sizes]");
  if (!form) return;
  const problem = form.querySelector("[data-problem]");
  let latest = 0;
  const update = async () => {
    const given = new FormData(form);
    const names = ["split", "train", "val", "test", "holdout"];
    const turn = ++latest;
    const query = new URLSearchParams(names.map((name) => [name, given.get(name) ?? ""]));
    const reply = await ask(`${form.dataset.sizes}?${query}`).catch(() => ({})); // The import checks it too.
    if (turn !== latest) return;
    problem.hidden = !reply.problem;
    problem.textContent = reply.problem ?? "";
    form.querySelector("button.primary").disabled = Boolean(reply.problem);
    for (const size of all("[data-size]", form)) {
      size.textContent = reply.sizes?.[size.dataset.size].toLocaleString("en") ?? "–";
    }
  };
  for (const part of all("fieldset", form)) part.addEventListener("input", update);
  update();
}

async function followImport() {
  const list = document.querySelector("[data-stages]");
  if (!list) return;
  const { stage } = await ask(list.dataset.stages).catch((error) => ({ stage: error.isUnreachable ? null : "done" }));
  if (stage === "done") return location.reload();
  document.querySelector("[data-unreachable]").hidden = stage !== null;
  if (stage === null) return setTimeout(followImport, 1000);
  const items = all("li", list);
  const place = Math.max(0, items.findIndex((item) => item.dataset.stage.split(" ").includes(stage)));
  items.forEach((item, at) => (item.ariaCurrent = at === place ? "step" : null));
  setTimeout(followImport, 400);
}

takeFiles();
keepOneOutput();
markUnchecked();
countSplit();
followImport();
