// One control for each setting, chosen by its schema.
// A field has a `path`, an `element`, `focus()`, and `sync(problems)`, which updates the element from the state.

/** The page's state. `extras` are the inputs outside the config, and `ownFiles` is true for a user's graph. */
const state = { config: {}, extras: {}, ownFiles: false };

function update(changes) {
  Object.assign(state, changes);
  document.dispatchEvent(new Event("edited"));
}

const setValue = (path, value) => update({ config: withValue(state.config, path, value) });
const byId = (id) => document.getElementById(id);

/** Creates an element. Strings among its children become text, never markup, and false ones are left out. */
function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** The nodes for a text in which `backticks` mark code. */
const withCodeSpans = (text = "") => text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

let fieldCount = 0;

/**
 * A field: a label, a Sweep button, messages and help around an input. `control(id, isSweeping)` makes that input, and
 * returns its `element` and a function `show(value)` that updates it.
 */
function field(path, schema, control, { sweepButton = false, className = "" } = {}) {
  const id = `field-${++fieldCount}`;
  const sweep = h("button", { type: "button", className: "sweep", hidden: !sweepButton }, "Sweep");
  sweep.ariaLabel = `Sweep ${path.join(".")}`;
  const isSweeping = () => sweep.ariaPressed === "true";
  const { element: input, show } = control(id, isSweeping);
  const notes = h("div", { id: `${id}-notes` });
  const nameTag = input.matches("input") ? "label" : "span";
  const name = h(nameTag, { id: `${id}-name`, htmlFor: id, className: "name" }, path.at(-1));
  const valueCount = h("span", { className: "count" });
  const help = h("p", { id: `${id}-help`, className: "help" }, withCodeSpans(schema.description));
  const head = h("div", { className: "head" }, name, valueCount, sweep);
  const element = h("div", { className: `field ${className}` }, head, input, notes, help);
  input.setAttribute("aria-labelledby", name.id);
  input.setAttribute("aria-describedby", `${notes.id} ${help.id}`);
  element.dataset.key = path.join(".");

  sweep.ariaPressed = "false";
  sweep.onclick = () => {
    sweep.ariaPressed = String(!isSweeping());
    const [first] = valuesAt(state.config, path);
    setValue(path, isSweeping() ? valueAt(state.config, path) : first);
  };
  function sync(problems) {
    const value = valueAt(state.config, path);
    const values = valuesAt(value, []);
    if (values.length > 1) sweep.ariaPressed = "true";
    valueCount.textContent = values.length > 1 ? `×${values.length}` : "";
    element.classList.toggle("changed", value !== undefined && !same(value, schema.default));
    show(value);
    notes.replaceChildren(
      ...problems.map((one) => h("p", { className: `problem ${one.level}` }, withCodeSpans(one.message))),
    );
    if (input.matches("input")) input.ariaInvalid = String(problems.some((one) => one.level === "error"));
  }
  const focus = () => (element.querySelector("input:checked") ?? element.querySelector("input")).focus();
  return { path, element, sync, focus };
}

/** Radio buttons, which become check boxes while the field is swept. An option has a `value` and may have a `title`. */
function choiceField(path, schema, options, settings) {
  function control(id, isSweeping) {
    const chosen = (value) => valuesAt(value, []).map((one) => (one === undefined ? schema.default : one));
    const boxes = options.map(({ value }) => {
      const box = h("input", { name: id, value: String(value) });
      box.onchange = () => {
        const isOtherOption = (one) => one !== value && options.some((option) => option.value === one);
        const kept = chosen(valueAt(state.config, path)).filter(isOtherOption);
        const values = !isSweeping() ? [value] : box.checked ? [...kept, value] : kept;
        setValue(path, sweepOf(values));
      };
      return box;
    });
    const chips = options.map(({ value, title = "" }, index) =>
      h("label", { className: "chip", title }, boxes[index], h("span", {}, String(value ?? "default"))),
    );
    function show(value) {
      for (const box of boxes) box.type = isSweeping() ? "checkbox" : "radio";
      boxes.forEach((box, index) => (box.checked = chosen(value).includes(options[index].value)));
    }
    return { element: h("div", { className: "chips", role: "group" }, chips), show };
  }
  return field(path, schema, control, { sweepButton: true, ...settings });
}

/** Reads what a user typed. Values separated by commas are a sweep, or a list if the setting takes a list. */
function readTyped(text, schema, verbatim) {
  if (!text) return undefined;
  // Many users mean one number by "0,3" or "1,000". These stay text, which gives an error, and do not become a sweep.
  if (/^\d+,\d+$/.test(text) || (verbatim && !text.startsWith("£["))) return text;
  try {
    if (/^\w+:\s/.test(text)) return readValue(`{${text}}`);
    const items = readValue(`[${text}]`);
    const takesList = alternatives(schema).some((one) => one.type === "array");
    return takesList && items.every((item) => item !== null && isScalar(item)) ? items : sweepOf(items);
  } catch (error) {
    if (error instanceof InputError) return text;
    throw error;
  }
}

/** A text box. If the setting is a string, such as a path, commas separate values only while Sweep is on. */
function textField(path, schema, settings) {
  const isText = alternatives(schema).some((one) => one.type === "string");
  function control(id, isSweeping) {
    const verbatim = () => isText && !isSweeping();
    const written = (value) =>
      typeof value === "string" && verbatim() ? value : valuesAt(value, []).map(writeValue).join(", ");
    const placeholder = schema.default === undefined || schema.default === null ? "not set" : written(schema.default);
    const input = h("input", {
      id,
      type: "text",
      placeholder,
      autocomplete: "off",
      spellcheck: false,
      autocapitalize: "off",
    });
    const typed = () => readTyped(input.value.trim(), schema, verbatim());
    input.oninput = () => setValue(path, typed());
    // Text that already means the value is left alone, so that a comma that was just typed does not vanish.
    const show = (value) => same(value, typed()) || (input.value = value === undefined ? "" : written(value));
    return { element: input, show };
  }
  return field(path, schema, control, { sweepButton: isText, ...settings });
}

/** All the values that a schema allows, or null if they cannot be listed. */
function finiteValues(schema) {
  const listed = alternatives(schema).map((one) => literals(one) ?? { boolean: [true, false], null: [null] }[one.type]);
  return listed.every(Boolean) ? listed.flat() : null;
}

function fieldFor(path, schema) {
  const kind = kindChosenBy(path);
  if (kind) {
    const options = COMPONENTS.filter((one) => one.kind === kind).map((one) => ({
      value: one.name,
      title: one.summary,
    }));
    return choiceField(path, { ...schema, description: "" }, options, { className: "wide choice" });
  }
  const values = finiteValues(schema);
  const options = values?.map((value) => ({ value }));
  if (options) return choiceField(path, schema, options);
  return textField(path, schema, { className: schema.description?.length > 200 ? "wide" : "" });
}
