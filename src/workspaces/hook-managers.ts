const combine = (names: string[], endings: string[]) => names.flatMap((name) => endings.map((end) => name + end));

/** Programs that hooks call, each with the files and folders in the work tree from which it takes commands. */
const HOOK_MANAGERS = [
  { sign: /pre_commit|pre-commit (run|hook-impl)|\bprek\b/, files: [".pre-commit-config.yaml"] },
  {
    sign: /lefthook/,
    files: [
      ...combine(["lefthook", ".lefthook", "lefthook-local", ".lefthook-local"], [".yml", ".yaml", ".toml", ".json"]),
      ...[".lefthook", ".lefthook-local"],
    ],
  },
  {
    sign: /lint-staged/,
    files: [
      ...combine([".lintstagedrc"], ["", ".json", ".yaml", ".yml"]),
      ...combine([".lintstagedrc", "lint-staged.config"], [".js", ".cjs", ".mjs", ".ts"]),
    ],
  },
  { sign: /husky-run/, files: [".huskyrc", ".huskyrc.json", ".huskyrc.js", "husky.config.js"] },
  { sign: /overcommit/, files: [".overcommit.yml", ".git-hooks"] },
];

/** The files of each manager that this hook calls, from the top of the work tree. */
export function managerFilesFor(hook: string): string[] {
  return HOOK_MANAGERS.flatMap(({ sign, files }) => (sign.test(hook) ? files : []));
}

/** The shell commands in a manager's YAML file. */
export function commandsOfManager(yaml: string): string {
  return [...yaml.matchAll(/^[ -]*(?:entry|run): *["']?(.+)/gm)].map(([, command]) => command).join("\n");
}
