import type { SimpleCommand } from "../core/command-line.ts";

const names = (text: string) => text.split(" ");

/** No argument makes these write a file, run a program or use the network. */
const ALWAYS = names(
  "basename cat cd cmp cut df diff dirname du echo egrep false fgrep grep head id jq ls nl pwd readlink realpath sleep stat tac tail tr true uname wc which whoami",
);

const GIT_READS = names(
  "blame cat-file check-ignore describe diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show show-ref status",
);
/** Git takes any start of a long option's name that is not ambiguous. */
const GIT_WRITES_OR_RUNS = /^(--(o(u|p|$)|ext|textc|filt|help|show-sig)|-\w*O)|%G/;

const without = (forbidden: RegExp) => (args: string[]) => !args.some((arg) => forbidden.test(arg));
const only = (allowed: RegExp) => (args: string[]) => allowed.test(args.join("\0"));

/** These also have forms that change something. */
const GIT_LISTS = new Map([
  ["branch", only(/^((-[arv]+|--(all|remotes|verbose|list|show-current|merged|no-merged))(\0|$))*$/)],
  ["tag", only(/^(-l|--list)?$/)],
  ["remote", only(/^(-v|get-url\0\w+)?$/)],
  ["stash", only(/^(list|show)$/)],
  ["worktree", only(/^list$/)],
  ["reflog", only(/^(-\d+)?$/)],
  ["config", only(/^(-l|--list|(--get\0)?\w+\.[\w.]+)$/)],
]);

/** For each program, whether it only reads with these arguments. */
const DEPENDS = new Map<string, (args: string[]) => boolean>([
  ["git", gitOnlyReads],
  ["find", without(/^-(delete|exec|ok|fls|fprint)/)],
  ["rg", without(/^(--(pre|hostname-bin|search-zip)|-\w*z)/)],
  ["sort", only(/^((-[bdfghnruV]+|-k[\d,nr]+|[^-\0][^\0]*)(\0|$))*$/)],
  ["uniq", only(/^(-[cdiu]+)?$/)],
  ["sed", only(/^-n\0\d+(,(\d+|\$))?p(\0[^-\0][^\0]*)*$/)],
  ["date", only(/^(-u|(-u\0)?\+[^\0]*)?$/)],
  ["test", only(/^-[defsx]\0[^\0]+$/)],
  ["xargs", ([program = ""]) => ALWAYS.includes(program)],
  ["node", only(/^(-v|--version)$/)],
  ["npm", only(/^(-v|--version)$/)],
  ["python3", only(/^(-V|--version)$/)],
]);

/** Whether a command is known to change nothing and to send nothing out. */
export function isReadOnly({ words: [program = "", ...args], hasGlob }: SimpleCommand): boolean {
  return ALWAYS.includes(program) || (!hasGlob && (DEPENDS.get(program)?.(args) ?? false));
}

function gitOnlyReads(all: string[]): boolean {
  const [subcommand = "", ...args] = all[0] === "--no-pager" ? all.slice(1) : all;
  if (GIT_READS.includes(subcommand)) return without(GIT_WRITES_OR_RUNS)(args);
  return GIT_LISTS.get(subcommand)?.(args) ?? false;
}
