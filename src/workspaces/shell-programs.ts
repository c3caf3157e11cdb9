import { dirname, join } from "node:path";

/** What may stand before the name of a command. */
const LEADING = /^(\w+=.*|if|then|else|elif|do|while|until|exec|command|env|time|timeout|nice|\d+[smh]?|!|\{|-.*)$/;
const INTERPRETER = /(^|\/)((ba|da|z|k)?sh|node|tsx|ts-node|deno|bun|python[\d.]*|ruby|perl|php|Rscript|uv|run-parts)$/;
const SHELL_SCRIPT = /\.(ba|z)?sh$/;

/** Comments, here-documents and arrays. */
const NOT_COMMANDS = /(?<!\S)#.*|<<-? *["']?(\w+)[\s\S]*?\n\s*\1\b|=\([^)]*\)/g;

/** The usual ways in which a script names its own folder, the top of its project, and another folder in full. */
const OWN_FOLDER = /\$\(dirname (-- )?"?\$\{?(0|BASH_SOURCE(\[0\])?)\}?"?\)|`dirname "?\$0"?`|\$\{0%\/\*\}/g;
const PROJECT = /(\$\(|`)(git rev-parse --show-toplevel|pwd)[)`]/g;
const IN_FULL = /\$\( *(?:cd (?:-- )?"?([^"&;()]+?)"? *(?:&&|;) *pwd(?: -P)?|realpath "?([^"()]+)"?) *\)/g;

/**
 * The files that some shell commands start by their path or hand to an interpreter, as far as reading can tell. It
 * errs towards too many. A path is relative to where the commands begin, and one that ends in a slash stands for all
 * of a folder. An unknown variable at the start of a path is taken for the project's folder.
 */
export function programsIn(commands: string, ownFolder = "."): string[] {
  const variables = new Map([
    ["0", [ownFolder]],
    ["HOME", ["~"]],
  ]);
  const folders = new Set(["."]);
  const found = new Set<string>();

  function expand(word: string): string[] {
    const [, name, rest = ""] = /^\$\{?(\w+)\}?(\/.*)?$/.exec(word) ?? [];
    if (name === undefined) return [word];
    return (variables.get(name) ?? (rest ? ["."] : [])).map((value) => value + rest);
  }

  function add(word: string): void {
    for (const path of expand(word).filter((path) => !/[$<>]/.test(path))) {
      const named = path.includes("*") ? `${dirname(path.replace(/\*.*/, "x"))}/` : path;
      for (const folder of /^[/~]/.test(named) ? [""] : folders) found.add(join(folder, named));
    }
  }

  const plain = commands
    .replaceAll("\\\n", " ")
    .replace(NOT_COMMANDS, " ")
    .replace(OWN_FOLDER, "$$0")
    .replace(PROJECT, ".")
    .replace(IN_FULL, "$1$2");
  for (const command of plain.split(/[\n;|&()`]/)) {
    const words = (command.match(/("[^"]*"|'[^']*'|\\.|\S)+/g) ?? []).map((word) => word.replace(/["'\\]/g, ""));
    for (const [, name = "", value = ""] of words.flatMap((word) => [...word.matchAll(/^(\w+)=(.+)/g)]))
      variables.set(name, expand(value));
    const start = words.findIndex((word) => !LEADING.test(word));
    const [program = "", ...args] = start < 0 ? [] : words.slice(start);
    if (program === "for") variables.set(args[0] ?? "", args.slice(2).flatMap(expand));
    else if (program === "cd") for (const folder of expand(args.at(-1) ?? ".")) folders.add(folder);
    else if (program === "." || program === "source") add(args[0] ?? ".");
    else if (program !== "echo" && program !== "printf") {
      // A pattern of `case` is no command.
      if (expand(program).some((path) => path.includes("/")) && !program.includes("*")) add(program);
      for (const word of args.filter((arg) => SHELL_SCRIPT.test(arg) && !/[\s*]/.test(arg))) add(word);
      const interpreter = [program, ...args].findLastIndex((word) => INTERPRETER.test(word));
      if (interpreter >= 0) scriptsIn([program, ...args].slice(interpreter), ownFolder).forEach(add);
    }
  }
  return [...found].filter((path) => path !== "." && path !== "./");
}

function scriptsIn([interpreter = "", ...args]: string[], ownFolder: string): string[] {
  const inline = args.findIndex((word) => /^-[a-z]*c$/.test(word));
  if (inline >= 0 && interpreter.endsWith("sh")) return programsIn(args[inline + 1] ?? "", ownFolder);
  const at = args.findIndex((word) => !word.startsWith("-") && /[./$]/.test(word));
  const script = args[at];
  // After these come a module or a program's text, and then its own arguments.
  if (script === undefined || (!interpreter.endsWith("sh") && args.slice(0, at).some((word) => /^-[cem]$/.test(word))))
    return [];
  if (interpreter.endsWith("uv") && args.slice(0, at).some((word) => !/^(run$|-)/.test(word))) return [];
  return [interpreter.endsWith("run-parts") ? `${script}/` : script];
}
