import type { Command, Option } from "commander";
import { oneLine } from "../core/text.ts";

// Each script hands the words so far to `tandem complete` as arguments, and never evaluates them. The answer is one
// candidate a line, with its description after a tab. With no candidates, the shell offers files.

export const SCRIPTS = {
  bash: `_tandem() {
  local line
  COMPREPLY=()
  while IFS= read -r line; do
    COMPREPLY+=("\${line%%$'\\t'*}")
  done < <(tandem complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _tandem tandem`,

  zsh: `#compdef tandem
_tandem() {
  local -a found
  found=(\${(f)"$(tandem complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  found=("\${(@)found//:/\\\\:}")
  found=("\${(@)found/$'\\t'/:}")
  if (( $#found )); then _describe tandem found; else _files; fi
}
if [[ $funcstack[1] == _tandem ]]; then
  _tandem
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
  compdef _tandem tandem
fi`,

  fish: `function __tandem_complete
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  set -e words[1]
  set -l found (tandem complete -- $words "$current" 2>/dev/null)
  if set -q found[1]
    printf '%s\\n' $found
  else
    __fish_complete_path "$current"
  end
end
complete -c tandem -f -a '(__tandem_complete)'`,
};

/** What only the daemon can list. */
export type Listable = "agent" | "channel";

interface Candidate {
  word: string;
  description: string;
}

/** The lines that complete the last of `words`, which follow `tandem`. */
export async function complete(program: Command, words: string[], list: (kind: Listable) => Promise<string[]>) {
  const current = words.at(-1) ?? "";
  const offered = offerAfter(program, words.slice(0, -1), current);
  const candidates = typeof offered === "string" ? (await list(offered)).map(bare) : offered;
  return candidates
    .filter(({ word }) => word.startsWith(current))
    .map(({ word, description }) => (description ? `${word}\t${oneLine(description, 70)}` : word));
}

const bare = (word: string): Candidate => ({ word, description: "" });

function optionsOf(command: Command): Option[] {
  const help = command.createHelp();
  const inherited = command.parent ? optionsOf(command.parent).filter(({ long }) => long !== "--help") : [];
  return [...help.visibleOptions(command), ...inherited];
}

function offerAfter(program: Command, words: string[], current: string): Candidate[] | Listable {
  let command = program;
  let operands = 0;
  let awaited: Option | undefined;
  for (const word of words) {
    const below = operands === 0 && command.commands.find((one) => [one.name(), ...one.aliases()].includes(word));
    // bash makes three words of --agent=scout.
    if (awaited) awaited = word === "=" ? awaited : undefined;
    else if (word === "--") return [];
    else if (/^-./.test(word))
      awaited = optionsOf(command).find((one) => one.required && [one.long, one.short].includes(word));
    else if (below) command = below;
    else if (word !== "help" || command !== program) operands++;
  }

  if (awaited) return awaited.argChoices?.map(bare) ?? listableNamed(awaited.name()) ?? [];
  if (current.startsWith("-"))
    return optionsOf(command).map(({ long = "", description }) => ({ word: long, description }));
  if (operands === 0 && command.commands.length > 0) {
    const below = command.createHelp().visibleCommands(command);
    return below.map((one) => ({ word: one.name(), description: one.description() }));
  }
  const argument = command.registeredArguments[operands];
  if (!argument) return [];
  // The <name> of `agent show` is an agent's, and that of `channel rm` a channel's.
  const kind = argument.name() === "name" ? topOf(command).name() : argument.name();
  return argument.argChoices?.map(bare) ?? listableNamed(kind) ?? [];
}

const listableNamed = (name: string) => (name === "agent" || name === "channel" ? name : undefined);

const topOf = (command: Command): Command => (command.parent?.parent ? topOf(command.parent) : command);
