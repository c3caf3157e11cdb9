/** What may stand before the name of a command. */
const LEADING = /^(\w+=.*|if|then|else|elif|do|while|until|exec|command|(\/usr\/bin\/)?env|time|nice|!|\{|-.*)$/;
const INTERPRETER = /^(\.|source|(ba|da|z|k)?sh|node|tsx|deno|bun|python[\d.]*|ruby|perl|php|Rscript)$/;

/** Comments, here-documents and arrays. */
const NOT_COMMANDS = /(?<!\S)#.*|<<-? *["']?(\w+)[\s\S]*?\n\s*\1\b|=\([^)]*\)/g;

/** The usual ways in which a script names its own folder, and the top of its project. */
const OWN_FOLDER = /\$\(dirname (-- )?"?\$\{?(0|BASH_SOURCE(\[0\])?)\}?"?\)|`dirname "?\$0"?`|\$\{0%\/\*\}/g;
const PROJECT = /(\$\(|`)(git rev-parse --show-toplevel|pwd)[)`]/g;

/**
 * The files that some shell commands start by their path, or hand to an interpreter. A variable at the start of a path
 * is taken for the project's folder, so such a path is relative in the result. `$0` is replaced by `ownFolder`.
 */
export function programsIn(commands: string, ownFolder = "."): string[] {
  const plain = commands
    .replaceAll("\\\n", " ")
    .replace(NOT_COMMANDS, " ")
    .replace(OWN_FOLDER, "$$0")
    .replace(PROJECT, ".");
  return plain.split(/[\n;|&()`]/).flatMap((command) => {
    const words = (command.match(/("[^"]*"|'[^']*'|\\.|\S)+/g) ?? []).map((word) => word.replace(/["'\\]/g, ""));
    const [program, ...args] = dropWhile(words, (word) => LEADING.test(word));
    if (program === undefined) return [];
    const script = INTERPRETER.test(program.split("/").at(-1) ?? "") ? scriptIn(args, ownFolder) : [];
    return [...(program.includes("/") ? [program] : []), ...script]
      .map((path) => path.replace(/^\$0\//, () => `${ownFolder}/`).replace(/^\$\{?HOME\}?\//, "~/"))
      .map((path) => path.replace(/^\$\{?\w+\}?\//, "./"))
      .filter((path) => !/[$*<>]/.test(path));
  });
}

function dropWhile(words: string[], test: (word: string) => boolean): string[] {
  const first = words.findIndex((word) => !test(word));
  return first < 0 ? [] : words.slice(first);
}

function scriptIn(args: string[], ownFolder: string): string[] {
  const at = args.findIndex((word) => !word.startsWith("-") && word !== "run");
  const word = args[at];
  if (word === undefined || /^-[em]$/.test(args[at - 1] ?? "")) return [];
  return args[at - 1] === "-c" ? programsIn(word, ownFolder) : [word];
}
