/** One program with its arguments, as the shell would pass them. */
export interface SimpleCommand {
  words: string[];
  /** Whether the shell replaces a word by the names of files, which can be anything, such as `--delete`. */
  hasGlob: boolean;
}

const MAX_LENGTH = 20_000;

const TOKEN = new RegExp(
  [
    /(?<blank>[ \t]+)/,
    // Redirections that write no file.
    /(?<discard>(?<=[ \t])(?:[12]?>&[12]|(?:[12&]?>|<) ?\/dev\/null)(?=[\s;|]|&&|$))/,
    /(?<separator>&&|\|\||[;|\n])/,
    /'(?<single>[^']*)'/,
    // A `$` before the closing quote is only a character, as in `grep "a$"`.
    /"(?<double>(?:[^"\\$`]|\\[^\n])*\$?)"/,
    /\\(?<escaped>[^\n])/,
    // Git's `@{u}` has no comma, so the shell leaves its braces alone.
    /(?<plain>(?:@\{-?\w+\}|[\p{L}\p{N}_@%+=:,./~^*?[\]-])+)/u,
  ]
    .map(({ source }) => source)
    .join("|"),
  "uy",
);

/** How Claude passes a commit's message: `"$(cat <<'EOF' … EOF)"`, which is only text. It ends at the first `EOF` line. */
const QUOTED_TEXT = /"\$\(cat <<'EOF'\n((?:(?!EOF)[^\n]*\n)*)EOF\n *\)"/y;

/**
 * The commands of a line of bash or zsh. Undefined unless all of it is plain to read: variables, substitutions,
 * subshells, comments, background jobs and redirections to files all make it depend on more than its words.
 */
export function readCommandLine(line: string): SimpleCommand[] | undefined {
  if (line.length > MAX_LENGTH) return undefined;
  let command: SimpleCommand = { words: [], hasGlob: false };
  const commands = [command];
  let isInWord = false;
  for (let at = 0; at < line.length; ) {
    const token = tokenAt(line, at);
    if (!token) return undefined;
    at += token.length;
    if (token.text !== undefined) command.words.push((isInWord ? command.words.pop() : "") + token.text);
    isInWord = token.text !== undefined;
    command.hasGlob ||= token.isGlob;
    if (token.isSeparator) {
      command = { words: [], hasGlob: false };
      commands.push(command);
    }
  }
  return commands.filter(({ words }) => words.length > 0);
}

function tokenAt(line: string, at: number) {
  QUOTED_TEXT.lastIndex = TOKEN.lastIndex = at;
  const [whole, text] = QUOTED_TEXT.exec(line) ?? [];
  // The bash of macOS ends the substitution at a bracket that has no partner, even inside the text.
  if (whole) return /[()]/.test(`${text}`.replace(/\([^()'"`#\\]*\)/g, "")) ? undefined : word(whole, text);
  const match = TOKEN.exec(line);
  if (!match) return undefined;
  const { separator, single, double, escaped, plain } = match.groups ?? {};
  return {
    ...word(match[0], single ?? double?.replace(/\\([$`"\\])/g, "$1") ?? escaped ?? plain),
    isGlob: /[*?[]/.test(plain ?? ""),
    isSeparator: separator !== undefined,
  };
}

const word = ({ length }: string, text?: string) => ({ length, text, isGlob: false, isSeparator: false });
