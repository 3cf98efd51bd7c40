// Starting the page, and what its buttons do.

const MAX_BYTES = 1_000_000;

let displayed; // The result of outcome() that the page shows.
let toastTimer;
let addressTimer;

function render() {
  displayed = outcome();
  showForm(displayed.problems);
  showOutput(displayed);
  presetButtons.forEach((button, index) => (button.ariaPressed = String(same(state.config, presetConfig(index)))));
}

/** Replaces the state, without adding an entry to the browser's history. */
function loadState({ config, extras = {} }) {
  Object.assign(state, {
    config: normalizeValues(config),
    extras,
    ownFiles: valuesAt(config, ["dataset"]).some(isOwnGraph),
  });
  byId("banner").hidden = true;
  for (const toggle of document.querySelectorAll(".sweep")) toggle.ariaPressed = "false";
  render();
}

const link = () => location.href.split("#")[0] + toFragment(state);

/** Replaces all settings. The browser's Back button brings the former ones back. */
function replaceState(next) {
  clearTimeout(addressTimer);
  history.replaceState(null, "", link());
  loadState(next);
  history.pushState(null, "", link());
}

/** Runs an action that loads a user's input. If the input is bad, shows the message in the element `place`. */
async function showingErrors(place, action) {
  try {
    await action();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    place.replaceChildren(...withCodeSpans(`${error.message} Nothing was loaded.`));
    place.hidden = false;
    place.scrollIntoView({ block: "center" });
  }
}

function toast(message) {
  byId("toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), 3000);
}

async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    toast(`Copied the ${what}.`);
  } catch {
    window.prompt(`The browser did not let the page copy the ${what}. Copy it from here:`, text);
  }
}

function download() {
  const href = URL.createObjectURL(new Blob([displayed.yaml], { type: "application/yaml" }));
  h("a", { href, download: displayed.file }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function loadText(text, extras) {
  const fragment = /^(?:https?|file):\/\/[^\s#]*(#\S*)$/.exec(text.trim())?.[1];
  replaceState(fragment ? fromFragment(fragment) : { config: readConfig(text), extras });
  byId("loader").close();
  toast("Loaded. Back returns to your former settings.");
}

async function loadFile(file) {
  if (file.size > MAX_BYTES) throw new InputError(`${file.name} is too large to be a config.`);
  loadText(await file.text(), { name: file.name.replace(/\.\w+$/, "") });
}

/** A preset's config. It keeps the current plug-ins, because the form still offers their components. */
const presetConfig = (index) => withValue(DATA.presets[index].config, ["plugins"], state.config.plugins);

const presetButtons = DATA.presets.map(({ title, summary }, index) => {
  const onclick = () => replaceState({ config: presetConfig(index), extras: state.extras });
  return h("button", { type: "button", onclick }, h("b", {}, title), h("span", {}, summary));
});

function listen() {
  const setExtra = (key, text) => update({ extras: { ...state.extras, [key]: text } });
  const errorPlace = () => byId(byId("loader").open ? "load-error" : "banner");
  const clicks = {
    download,
    share: () => copy(link(), "link"),
    "copy-yaml": () => copy(displayed.yaml, "YAML"),
    "copy-commands": () => copy(displayed.commands, "commands"),
    "to-output": () => (byId("output").focus(), byId("output").scrollIntoView()),
    "open-loader": () => ((byId("load-error").hidden = true), byId("loader").showModal()),
    "close-loader": () => byId("loader").close(),
    "choose-file": () => ((byId("file").value = ""), byId("file").click()),
    "load-pasted": () => showingErrors(errorPlace(), () => loadText(byId("pasted").value)),
  };
  for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
  for (const input of document.querySelectorAll("[data-extra]"))
    input.oninput = () => setExtra(input.dataset.extra, input.value);
  for (const radio of document.getElementsByName("view")) radio.onchange = () => setExtra("view", radio.value);
  byId("file").onchange = ({ target }) =>
    target.files.length && showingErrors(errorPlace(), () => loadFile(target.files[0]));

  addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  addEventListener("drop", (event) => {
    const [file] = event.dataTransfer.files;
    if (!file) return;
    event.preventDefault();
    showingErrors(errorPlace(), () => loadFile(file));
  });
  addEventListener("hashchange", loadFromAddress);
  document.addEventListener("edited", () => {
    render();
    // Browsers limit how often a page may change its address.
    clearTimeout(addressTimer);
    addressTimer = setTimeout(() => history.replaceState(null, "", link()), 300);
  });
}

/** Loads the state from the address, or else the config that the page was exported with, if there is one. */
function loadFromAddress() {
  clearTimeout(addressTimer);
  showingErrors(byId("banner"), () => {
    if (location.hash) loadState(fromFragment(location.hash));
    else if (DATA.start) loadState({ config: readConfig(DATA.start.text), extras: { name: DATA.start.name } });
  });
}

byId("presets").append(...presetButtons);
buildForm();
listen();
loadState({ config: presetConfig(0) });
loadFromAddress();
