// Uploads files with a progress bar, and keeps what the server derives from the form up to date.
const byId = id => document.getElementById(id);
const form = byId("job"), drop = byId("drop");
const [bar, note] = byId("uploading").children;
const megabytes = bytes => `${(bytes / 1e6).toFixed(1)} MB`;

function upload(file, options) {
  return new Promise((resolve, reject) => {
    if (file.size > drop.dataset.most) return reject(`It is over the limit of ${megabytes(drop.dataset.most)}.`);
    const request = new XMLHttpRequest();
    const query = new URLSearchParams({ header: !options.no_header, ...(options.charset && { charset: options.charset }) });
    request.open("POST", `${drop.dataset.address}?${query}`);
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => {
      [bar.max, bar.value] = [total, loaded];
      note.textContent = `${file.name}: ${megabytes(loaded)} of ${megabytes(total)}`;
    };
    request.upload.onload = () => {
      bar.removeAttribute("value");
      note.textContent = `Reading ${file.name}`;
    };
    request.onload = () =>
      request.status === 201 ? resolve(request.response.id) : reject(request.response?.detail ?? `Error ${request.status}.`);
    request.onerror = () => reject("The upload broke off. Try again.");
    request.send(file);
  });
}

let uploads = Promise.resolve(), added = 0;

async function add(files) {
  const options = { charset: byId("charset").value.trim(), no_header: byId("no_header").checked ? "on" : "" };
  const run = form.querySelector(".run"), refusals = [];
  [byId("uploading").hidden, byId("refused").hidden, run.disabled] = [false, true, true];
  for (const file of files) {
    try {
      const parts = { id: await upload(file, options), name: file.name, new: "on", ...options };
      added += 1;
      for (const [part, value] of Object.entries(parts))
        form.append(Object.assign(document.createElement("input"), { type: "hidden", name: `file.new${added}.${part}`, value }));
    } catch (reason) {
      refusals.push(`${file.name}: ${reason}`);
    }
  }
  if (added) {
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "refused", value: refusals.join(" ") }));
    return form.submit();
  }
  [byId("uploading").hidden, byId("refused").hidden, run.disabled] = [true, !refusals.length, false];
  byId("refused").textContent = refusals.join(" ");
  byId("dataset").value = "";
}

let latest = 0;

async function follow() {
  const turn = ++latest;
  const sent = { method: "POST", headers: { Accept: "text/html" }, body: new URLSearchParams(new FormData(form)) };
  const text = await fetch(form.getAttribute("action"), sent).then(answer => answer.text(), () => "");
  if (turn !== latest) return;
  for (const fresh of new DOMParser().parseFromString(text, "text/html").querySelectorAll("[data-follows]")) {
    const shown = byId(fresh.id);
    if (shown?.tagName === "INPUT") shown.placeholder = fresh.placeholder;
    else if (shown && shown.textContent !== fresh.textContent) {
      const chosen = shown.value;
      shown.replaceChildren(...fresh.childNodes);
      if (shown.tagName === "SELECT") shown.value = chosen;
    }
  }
}

const queue = list => {
  const files = [...list];
  uploads = uploads.then(() => add(files));
};
form.addEventListener("change", ({ target }) => {
  if (target.id === "dataset") queue(target.files);
  else if (target.name) follow();
});
for (const kind of ["dragover", "dragleave", "drop"])
  addEventListener(kind, event => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    drop.classList.toggle("over", kind === "dragover");
    if (kind === "drop") queue(event.dataTransfer.files);
  });
// Back must not bring a page that is still waiting for its upload.
addEventListener("pageshow", event => {
  if (!event.persisted || !added) return;
  for (const input of form.querySelectorAll("[name^='file.new'], [name=refused]")) input.remove();
  [added, byId("uploading").hidden, form.querySelector(".run").disabled, byId("dataset").value] = [0, true, false, ""];
});
