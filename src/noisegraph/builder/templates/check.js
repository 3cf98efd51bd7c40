// From a config to its cells and its problems, step for step as in noisegraph.config.loading.
// The rules are the manifest's.
"use strict";

const PER_METHOD = ["training", "per_method"];
const FILE_SETTINGS = MANIFEST.own_graph.files.map((key) => `dataset.${key}`);
// The loader knows a user's graph by its content. The page cannot read that, so it goes by the path.
const INERT_KEYS = MANIFEST.inert_keys.filter((key) => !FILE_SETTINGS.includes(key));

const isOwnGraph = (dataset) => MANIFEST.own_graph.files.some((key) => isFilled(own(dataset, key)));

const NEEDS_VALUES = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "not divisible by": (a, b) => a % b !== 0,
  "shorter than": (a, b) => a.length < b,
};
const ACCEPTS_NULL = {
  "==": same,
  "!=": (a, b) => !same(a, b),
  in: (a, b) => b.some((item) => same(a, item)),
  "not in": (a, b) => !b.some((item) => same(a, item)),
};

function holds([key, operator, operand], fact) {
  const left = fact(key) ?? null;
  let right = isObject(operand) ? (fact(operand.key) ?? null) : operand;
  if (operand?.plus && right !== null) right += operand.plus;
  if (operator in ACCEPTS_NULL) return ACCEPTS_NULL[operator](left, right);
  return left !== null && right !== null && NEEDS_VALUES[operator](left, right);
}

/** The setting that a rule is about: one that it finds missing, or else the first that it reads. */
function subjectOf(rule) {
  const [key] = rule.when.find(([name, , value]) => name.startsWith("given.") && value === false) ?? rule.when[0];
  const path = key.replace(/^given\./, "").split(".");
  return path[0] === "traits" ? CHOICES[path[1]] : path;
}

/**
 * The `problems` of a config, each with a `level`, a `path` and a `message`, and its distinct `cells`, each with
 * its number of `runs` and the `blocks` that hold its `settings`.
 */
function check(config) {
  const checker = new Checker(config);
  const cells = checker.cells();
  const problems = [...checker.problems.values()].sort((a, b) => a.level.localeCompare(b.level));
  return { cells, problems, valid: problems.every((problem) => problem.level !== "error") };
}

class Checker {
  problems = new Map();
  #blocks = new Map();
  #identities = new Map();

  constructor(config) {
    this.config = config;
    const plugins = isFilled(config.plugins) ? config.plugins : [];
    this.plugins = typeof plugins === "string" ? [plugins] : plugins;
  }

  report = (path, message, level = "error") => void this.problems.set(message, { level, path, message });

  cells() {
    for (const path of faultyAxes(this.config)) this.report(path, `${path.join(".")} is a sweep over nothing.`);
    if (!this.problems.size && count(this.config) > MANIFEST.max_cells) {
      const limit = MANIFEST.max_cells.toLocaleString("en");
      this.report([], `The sweep has ${counted(count(this.config), "cell")}, and the limit is ${limit}. Split it.`);
    }
    if (conform(this.plugins, OPTIONS.properties.plugins) === undefined) {
      this.report(["plugins"], "plugins should be a list of files, such as [./my_method.py].");
    }
    if (this.problems.size) return [];

    const known = mapValues(this.config, (value, key) =>
      schemaAt([key]) ? value : this.report([key], `${key} is not a setting.`),
    );
    for (const name in PARAMS) for (const raw of expand(known[name] ?? null)) this.#block(name, PARAMS[name], raw);
    const distinct = new Map();
    for (const raw of expand({ ...known, plugins: this.plugins })) {
      const cell = this.#cell(raw);
      const twin = distinct.get(cell?.identity);
      if (twin && twin.normalize !== cell.normalize) {
        const reason = "null only chooses between true and false. Sweep £[true, false].";
        this.report(["dataset", "normalize"], `dataset.normalize is swept over null and true, but ${reason}`);
      }
      if (cell && cell.runs > (twin?.runs ?? 0)) distinct.set(cell.identity, cell);
    }
    return [...distinct.values()];
  }

  #cell(cell) {
    const raw = { ...cell, training: this.#forItsMethod(cell.training) };
    if (isOwnGraph(raw.dataset)) raw.dataset = { name: MANIFEST.own_graph.name, ...raw.dataset };
    const blocks = Object.keys(BLOCKS).map((name) => this.#block(name, BLOCKS[name], raw[name]));
    blocks.push(
      this.#block(
        "",
        OPTIONS,
        mapValues(OPTIONS.properties, (_, key) => raw[key]),
      ),
    );
    const chosen = blocks.flatMap((block) => block?.components ?? []);
    for (const { block } of chosen) if (block) blocks.push(this.#block(block, PARAMS[block], raw[block]));

    const complete = blocks.every(Boolean);
    const fact = (key) => blocks.find((block) => block?.facts.has(key))?.facts.get(key);
    for (const rule of MANIFEST.rules.concat(...chosen.map((one) => one.rules))) {
      if (!complete && rule.when.some(([key]) => fact(key) === undefined)) continue;
      if (!rule.when.every((condition) => holds(condition, fact))) continue;
      const spelt = (value) => (typeof value === "string" ? value : writeValue(value ?? null));
      this.report(
        subjectOf(rule),
        rule.message.replace(/\{([\w.]+)\}/g, (_, key) => spelt(fact(key))),
        rule.level,
      );
    }
    if (!complete) return null;
    const identity = blocks.map((block) => block.identity).join();
    return { blocks, identity, runs: fact("num_runs"), normalize: fact("dataset.normalize") };
  }

  /** The training block with the chosen method's entry of `per_method` merged in. */
  #forItsMethod(training) {
    if (own(training, "per_method") === undefined) return training;
    const { per_method: given, ...shared } = training;
    const table = isFilled(given) ? given : {};
    if (!isObject(table) || !Object.values(table).every((keys) => isObject(keys) && !Object.hasOwn(keys, "method"))) {
      this.report(PER_METHOD, "training.per_method should give each method its keys, as in {nrgnn: {lr: 0.001}}.");
      return shared;
    }
    let merged = shared;
    for (const [method, keys] of Object.entries(table)) {
      this.#block("training", BLOCKS.training, { ...keys, method }, [...PER_METHOD, method]);
      if (asName(method) === asName(shared.method)) merged = { ...shared, ...keys, method };
    }
    return merged;
  }

  /** One variant of one block, checked once however many cells share it. Null if it has a fault. */
  #block(name, schema, raw, path = name ? [name] : []) {
    const key = name + JSON.stringify(raw);
    if (!this.#blocks.has(key)) this.#blocks.set(key, this.#validate(name, schema, raw ?? {}, path));
    return this.#blocks.get(key);
  }

  #validate(name, schema, given, path) {
    const raw = isObject(given)
      ? mapValues(given, (value, key) => (kindChosenBy([name, key]) ? asName(value) : value))
      : given;
    const components = this.#chosen(name, schema, raw, path);
    const value = conformBlock(raw, schema, path, this.report);
    if (!value || components.includes(undefined)) return null;

    if (name === "dataset") value.normalize ??= components[0]?.traits.normalize ?? null;
    const prefix = name && `${name}.`;
    const settings = flatten(value, prefix).filter(([key]) => !INERT_KEYS.includes(key));
    const facts = new Map([
      ...flatten(value, prefix),
      ...Object.entries(value).map(([key, item]) => [prefix + key, item]),
      ...Object.keys(schema.properties).map((key) => [`given.${name}.${key}`, Object.hasOwn(raw, key)]),
      ...components.flatMap((one) => flatten(one.traits, `traits.${one.kind}.`)),
    ]);
    // Only false gives a cell a folder of its own.
    const text = JSON.stringify(settings.filter(([key, item]) => key !== "dataset.normalize" || item === false));
    if (!this.#identities.has(text)) this.#identities.set(text, this.#identities.size);
    return { settings, facts, components, identity: this.#identities.get(text) };
  }

  /** The components that a block names, with undefined for each that does not exist. */
  #chosen(name, schema, raw, path) {
    return Object.entries(CHOICES).flatMap(([kind, [block, key]]) => {
      if (block !== name || !isObject(raw) || (kind === "dataset" && isOwnGraph(raw))) return [];
      const choice = Object.hasOwn(raw, key) ? raw[key] : schema.properties[key].default;
      if (typeof choice !== "string") return [];
      const found = component(kind, choice);
      const place = [...path, key];
      if (!found) {
        const hint = "If a plug-in adds it, open this config with `noisegraph builder -c`.";
        this.report(place, `${place.join(".")}: there is no ${kind} named ${shown(choice)}. ${hint}`);
      } else if (found.plugin_file && !this.plugins.some((file) => file.endsWith(found.plugin_file))) {
        this.report(["plugins"], `${choice} comes from ${found.plugin_file}. List that file under plugins.`);
      }
      return [found];
    });
  }
}
