// What the page derives from a config: a study plan, the shell commands, and the expected width of an interval.

const ARM = "main";
const MAX_CELLS_WITH_CLAIMS = 100;
const METHOD_KEY = MANIFEST.choices.method;

/** A plan with one arm, whose runs are those of the config. */
function studyPlan(config, cells, { title, question, seen, margin }) {
  const claims = claimsAbout(config, cells, Number(margin));
  const plan = { title, question, seen, experiment: config, arms: [{ name: ARM }], claims };
  return mapValues(plan, (value, key) => (key === "experiment" || isTruthy(value) ? value : undefined));
}

/** For each cell, the claim that it beats the baseline with the same settings. Empty if a plan cannot express that. */
function claimsAbout(config, cells, margin) {
  if (cells.length > MAX_CELLS_WITH_CLAIMS || cells.some((cell) => cell.runs < 2)) return [];
  const settings = cells.map((cell) => Object.fromEntries(cell.blocks.flatMap((block) => block.settings)));
  const varies = (key) => unique(settings.filter((cell) => key in cell).map((cell) => cell[key])).length > 1;
  const varying = [...new Set(settings.flatMap(Object.keys))].filter(varies);
  // A claim can select a cell only by settings that are not lists, and cannot compare runs on different files.
  const isSelectable = (key) => !FILE_SETTINGS.includes(key) && settings.every((cell) => isScalar(cell[key] ?? null));
  if (!varying.every(isSelectable)) return [];

  const perMethod = valuesAt(config, PER_METHOD).filter(isObject).flatMap(Object.values).flatMap(Object.keys);
  const shared = varying.filter((key) => key !== METHOD_KEY && !perMethod.includes(key.replace("training.", "")));
  const selector = (cell) => ({
    name: ARM,
    ...mapValues(cell, (value, key) => (varying.includes(key) ? value : undefined)),
  });
  const baselines = settings.filter((cell) => cell[METHOD_KEY] === DATA.baseline);
  const pairs = settings.flatMap((cell) => {
    const matches = baselines.filter((other) =>
      shared.every((key) => !(key in cell && key in other) || cell[key] === other[key]),
    );
    return matches.length === 1 && !baselines.includes(cell) ? [[cell, matches[0]]] : [];
  });
  return pairs.map(([cell, baseline], index) => {
    const setting = shared
      .filter((key) => key in cell)
      .map((key) => `${key} ${cell[key]}`)
      .join(", ");
    const gain = margin ? ` by more than ${plural(margin, "point")}` : "";
    return {
      id: `gain-${index + 1}`,
      text: `${cell[METHOD_KEY]} beats ${DATA.baseline}${gain}${setting && ` at ${setting}`}.`,
      beats: { arm: selector(cell), over: selector(baseline), margin },
    };
  });
}

/** A file name that browsers do not alter when they save a download, so that the commands name the saved file. */
function fileName(name) {
  const stem = name
    .replace(/\.ya?ml$/, "")
    .replace(/[\\/:*?"<>|~%\p{C}]/gu, "-")
    .replace(/^[\s.]+/, "");
  return `${stem.slice(0, 100) || "config"}.yaml`;
}

/** A path quoted for a POSIX shell or fish. One that starts with a hyphen gets ./ to keep it from being an option. */
function shellWord(path) {
  const [, home, rest] = /^(~\/)?(.*)$/s.exec(path.replace(/\p{Cc}/gu, " ").replace(/^-/, "./-"));
  return (home ?? "") + (/^[\w./+-]*$/.test(rest) ? rest : `'${rest.replace(/['\\]/g, "'\\$&'")}'`);
}

function commands(view, file, folder) {
  const [from, into] = [file, folder].map(shellWord);
  const lines = {
    config: [`run -c ${from} -r ${into}`, `report ${into} -f html`],
    plan: [`study seal ${from} -o ${into}`, `study run ${into}`, `study report ${into}`],
  };
  return lines[view].map((line) => `noisegraph ${line}\n`).join("");
}

/** Half the width of the t interval of a mean of two or more runs. */
const halfWidth = (runs, deviation) => ((DATA.t[runs - 2] ?? DATA.t.at(-1)) * deviation) / Math.sqrt(runs);
