// The form that submits a job: its list of files, and the sending.
import { toast } from "./dialogs.js";
import { ask } from "./server.js";

const listedFiles = 6;

export function setUpForm(form, go) {
  const files = new Map();
  const add = (entries) => {
    for (const [path, file] of entries) files.set(path, file);
    showFiles(form, files);
  };

  for (const input of form.querySelectorAll("input[type=file]")) {
    input.addEventListener("change", () => {
      add([...input.files].map((file) => [file.webkitRelativePath || file.name, file]));
      input.value = "";
    });
  }
  form.querySelector("#clear-files").addEventListener("click", () => {
    files.clear();
    add([]);
  });
  form.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  form.addEventListener("drop", async (event) => {
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    if (entries.length) event.preventDefault();
    for (const entry of entries) add(await Array.fromAsync(walk(entry)));
  });
  for (const type of ["input", "drop"]) form.addEventListener(type, () => (form.dataset.touched = ""));
  form.addEventListener("change", () => showChoices(form));
  form.addEventListener("submit", (event) => send(form, files, event.submitter, go));
  showChoices(form);
}

// Yields the path and the content of each file under a dropped entry.
async function* walk(entry) {
  if (entry.isFile) {
    yield [entry.fullPath.slice(1), await new Promise((resolve, reject) => entry.file(resolve, reject))];
    return;
  }
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    for (const child of batch) yield* walk(child);
  }
}

function showFiles(form, files) {
  const paths = [...files.keys()].sort((a, b) => a.split("/").length - b.split("/").length || a.localeCompare(b));
  const shown = paths.slice(0, listedFiles);
  if (paths.length > shown.length) shown.push(`and ${(paths.length - shown.length).toLocaleString("en")} more`);
  form.querySelector("#file-list").replaceChildren(...shown.map((text) => Object.assign(document.createElement("li"), { textContent: text })));
  form.querySelector("#clear-files").hidden = !paths.length;

  // YAML is taken for the job file unless a command has been typed. JSON is more often data.
  const select = form.elements["job-file"];
  const candidates = paths.filter((path) => /\.(ya?ml|json)$/i.test(path)).slice(0, 100);
  const guess = form.elements.command.value ? "" : candidates.find((path) => /\.ya?ml$/i.test(path));
  const chosen = candidates.includes(select.value) ? select.value : (guess ?? "");
  select.replaceChildren(new Option("None", ""), ...candidates.map((path) => new Option(path, path)));
  select.value = chosen;
  select.closest("label").hidden = !candidates.length;
  showChoices(form);
}

// Makes the hints fit the job file and the source of tasks that are chosen.
function showChoices(form) {
  const { source, from, "job-file": jobFile } = form.elements;
  for (const element of form.querySelectorAll("[data-with-file]")) {
    element.dataset.withoutFile ??= element.placeholder ?? element.text;
    element["placeholder" in element ? "placeholder" : "text"] = jobFile.value ? element.dataset.withFile : element.dataset.withoutFile;
  }
  from.disabled = !source.value;
  from.placeholder = source.selectedOptions[0].dataset.example ?? "";
}

async function send(form, files, button, go) {
  if (form.ariaBusy) return;
  const body = new FormData(form, button);
  for (const [path, file] of files) body.append("file:" + encodeURIComponent(path), file, "file");
  const report = (text, kind, detail = "") => {
    const result = form.querySelector("#result");
    result.className = `note ${kind}`;
    result.querySelector("p").textContent = text;
    result.querySelector("pre").textContent = detail;
    result.hidden = false;
    result.scrollIntoView({ block: "nearest" });
  };
  form.ariaBusy = "true";
  report(files.size ? "Sending the files…" : "Sending…", "");
  const outcome = await ask(`/act/submit?key=${form.dataset.submitKey}`, { method: "POST", body });
  form.ariaBusy = null;
  if (outcome.go) {
    toast(outcome.message);
    if (form.isConnected) go(outcome.go);
  } else if (form.isConnected) report(outcome.error ?? outcome.message, outcome.error ? "bad" : "good", outcome.detail);
  else if (outcome.error) toast(outcome.error, true);
}
