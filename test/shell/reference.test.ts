import type { Argument, Command, Option } from "commander";
import { expect, test } from "vitest";
import { createProgram } from "../../src/cli/command-tree.ts";

const REGENERATE = "npm run test:file -- test/shell/reference.test.ts --update";

const INTRODUCTION = `<!-- Generated from src/cli. To write it again: ${REGENERATE} -->

# Commands

Every command and option, as \`tandem COMMAND --help\` shows them. [The shell](shell.md) has examples, the exit codes, and how to reach another machine. In a checkout, write \`npm start --\` for \`tandem\`.`;

/** Outside code, a star or an angle bracket would be read as Markdown. */
const escaped = (text: string) => text.replace(/`[^`]*`|[*<]/g, (found) => (found.length > 1 ? found : `\\${found}`));

const sentence = (text: string) => escaped(text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, "."));

function entriesOf(command: Command): string {
  const help = command.createHelp();
  const line = (term: string, text: string) => `- \`${term}\`${text && `: ${escaped(text)}`}`;
  const described = (argument: Argument) => help.argumentDescription(argument);
  const isOwn = (option: Option) => !command.parent || option.long !== "--help";
  return [
    ...command.registeredArguments.filter(described).map((one) => line(one.name(), described(one))),
    ...help
      .visibleOptions(command)
      .filter(isOwn)
      .map((option) => line(option.flags, help.optionDescription(option))),
  ].join("\n");
}

const subcommandsOf = (command: Command) =>
  command
    .createHelp()
    .visibleCommands(command)
    .filter((one) => command.commands.includes(one));

function sectionsOf(command: Command, above: string): string[] {
  const name = `${above} ${command.name()}`;
  const operands = command.registeredArguments.map(({ required, variadic, _name }) => {
    const operand = _name + (variadic ? "..." : "");
    return required ? `<${operand}>` : `[${operand}]`;
  });
  const aliases = command.aliases().map((alias) => ` Also \`${above} ${alias}\`.`);
  return [
    `${above === "tandem" ? "###" : "####"} \`${[name, ...operands].join(" ")}\``,
    sentence(command.description()) + aliases.join(""),
    entriesOf(command),
    ...subcommandsOf(command).flatMap((one) => sectionsOf(one, name)),
  ];
}

function reference(program: Command): string {
  const groups = [...Map.groupBy(subcommandsOf(program), (command) => command.helpGroup().replace(/:$/, ""))];
  const link = (task: string) => `[${task}](#${task.toLowerCase().replaceAll(" ", "-")})`;
  const blocks = [
    INTRODUCTION,
    groups.map(([task, its]) => `- ${link(task)}: ${its.map((one) => `\`${one.name()}\``).join(", ")}`).join("\n"),
    "## Options of every command",
    entriesOf(program),
    ...groups.flatMap(([task, its]) => [`## ${task}`, ...its.flatMap((one) => sectionsOf(one, "tandem"))]),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

test("docs/commands.md has every command and option as they are", async () => {
  await expect(reference(createProgram()), `It is stale. Run: ${REGENERATE}`).toMatchFileSnapshot(
    "../../docs/commands.md",
  );
});
