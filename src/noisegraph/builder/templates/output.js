// The panel beside the form: the size of the sweep, its problems, the YAML and the commands.

// The defaults of the inputs that are not part of the config.
const EXTRAS = {
  deviation: "3",
  name: "config",
  folder: "results",
  title: "Methods under label noise",
  question: "",
  seen: "",
  margin: "1",
  planName: "plan",
  record: "records/study",
};
const MAX_PROBLEMS = 12;

const currentView = () => (state.extras.view === "plan" ? "plan" : "config");

/** Checks the state's config, and computes everything that the panel shows. */
function outcome() {
  const view = currentView();
  const extras = mapValues(EXTRAS, (fallback, key) => state.extras[key]?.trim() || fallback);
  const normal = normalizeValues(state.config);
  let checked = check(normal);
  // An invalid config is not shortened, because that might remove the setting that the error is about.
  const config = checked.valid ? minimal(normal) : normal;
  if (checked.valid) checked = check(config);

  const problems = [...checked.problems];
  const refuse = (path, message) => problems.unshift({ level: "error", path, message });
  if (state.ownFiles && !valuesAt(config, ["dataset"]).some(isOwnGraph)) {
    refuse(["dataset", "edges"], "Name your files, or choose a built-in dataset.");
  }
  if (view === "plan" && !/^\d+(\.\d+)?$/.test(extras.margin))
    refuse([], "The margin should be a number of points, such as 1.");
  const valid = problems.every((one) => one.level !== "error");
  const written = view === "plan" ? studyPlan(config, valid ? checked.cells : [], extras) : config;
  if (view === "plan" && valid && !written.claims) {
    const message =
      `This plan has no claims. They are written where ${DATA.baseline} is swept with other methods, ` +
      `over two or more runs, in up to ${MAX_CELLS_WITH_CLAIMS} cells that differ only in single values.`;
    problems.push({ level: "warning", path: [], message });
  }
  const [file, folder] =
    view === "plan" ? [fileName(extras.planName), extras.record] : [fileName(extras.name), extras.folder];
  const { cells } = checked;
  return { valid, problems, cells, extras, file, yaml: writeYaml(written), commands: commands(view, file, folder) };
}

function sizeText({ valid, cells, problems }) {
  if (!valid) return `${plural(problems.filter((one) => one.level === "error").length, "error")} to fix`;
  const runs = cells.reduce((sum, cell) => sum + cell.runs, 0);
  const allEqual = cells.every((cell) => cell.runs === cells[0].runs);
  const perCell = allEqual ? ` × ${plural(cells[0].runs, "run")} =` : ",";
  return `${plural(cells.length, "cell")}${perCell} ${plural(runs, "run")}`;
}

function intervalText({ cells, extras }) {
  const runs = cells.reduce((fewest, cell) => Math.min(fewest, cell.runs), Infinity);
  if (runs < 2) return ["One run gives no interval, even"];
  const width = halfWidth(runs, Number(extras.deviation));
  const text = width >= 0 && width < Infinity ? `±${Number(width.toPrecision(2))}` : "±?";
  return ["Expect each mean within ", h("b", {}, `${text} points`), ` (${100 * DATA.level}% interval),`];
}

function problemItem(problem) {
  const owner = fieldOf(problem);
  const button = (text, onclick) => h("button", { type: "button", className: "link", onclick }, text);
  // A key that has no field, such as a misspelt one, can only be removed.
  let action = problem.path.length && isSet(problem.path) && button("Remove", () => setValue(problem.path, undefined));
  if (owner) action = button("Show", () => reveal(owner));
  return h("li", { className: `problem ${problem.level}` }, withCodeSpans(problem.message), " ", action);
}

/** One line of code with its YAML key coloured. If it wraps, the continuation is indented. */
function codeLine(line) {
  const [, indent, key = "", rest] = /^(\s*(?:- )?)([\w.]+:(?= |\n))?(.*)$/s.exec(line);
  const element = h("span", { className: "line" }, indent, key && h("span", { className: "key" }, key), rest);
  element.style.setProperty("--indent", `${indent.length + 2}ch`);
  return element;
}

const showCode = (id, text) => byId(id).replaceChildren(...text.split(/(?<=\n)/).map(codeLine));

function showOutput(found) {
  byId("size").textContent = byId("dock-size").textContent = sizeText(found);
  document.body.classList.toggle("invalid", !found.valid);
  byId("precision").hidden = !found.valid;
  if (found.valid) byId("interval").replaceChildren(...intervalText(found));

  const unlisted = found.problems.length - MAX_PROBLEMS;
  const more = unlisted > 0 ? [h("li", { className: "caption" }, `And ${unlisted} more.`)] : [];
  byId("problems").replaceChildren(...found.problems.slice(0, MAX_PROBLEMS).map(problemItem), ...more);

  for (const radio of document.getElementsByName("view")) radio.checked = radio.value === currentView();
  for (const part of document.querySelectorAll("[data-view]")) part.hidden = part.dataset.view !== currentView();
  for (const input of document.querySelectorAll("[data-extra]")) {
    const text = state.extras[input.dataset.extra] ?? "";
    if (input.value !== text) input.value = text;
    input.placeholder = EXTRAS[input.dataset.extra];
  }
  showCode("yaml", found.yaml);
  showCode("commands", found.commands);
  byId("download").textContent = `Download ${found.file}`;
  for (const button of document.querySelectorAll("[data-export]")) button.disabled = !found.valid;
}
