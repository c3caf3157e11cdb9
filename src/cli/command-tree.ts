import { Command } from "commander";
import { VERSION } from "../daemon/config.ts";
import { addAgentCommands } from "./commands/agent.ts";
import { addApprovalCommands } from "./commands/approval.ts";
import { addAskCommand } from "./commands/ask.ts";
import { addBackupCommands } from "./commands/backup.ts";
import { addChangeCommands } from "./commands/changes.ts";
import { addChannelCommands } from "./commands/channel.ts";
import { addChatCommand } from "./commands/chat.ts";
import { addClusterCommands } from "./commands/cluster.ts";
import { addCompletionCommands } from "./commands/completion.ts";
import { addDoctorCommand } from "./commands/doctor.ts";
import { addJobCommands } from "./commands/job.ts";
import { addLogsCommand } from "./commands/logs.ts";
import { addMcpCommands } from "./commands/mcp.ts";
import { addMemoryCommands } from "./commands/memory.ts";
import { addMessageCommands, addThreadCommands } from "./commands/message.ts";
import { addNoteCommands } from "./commands/note.ts";
import { addOpenCommand, addPasswordCommand } from "./commands/open.ts";
import { addPersonCommands } from "./commands/person.ts";
import { addSecretCommands } from "./commands/secret.ts";
import { addServeCommand, addWorkerCommand } from "./commands/serve.ts";
import { addServiceCommands } from "./commands/service.ts";
import { addSessionCommands } from "./commands/session.ts";
import { addHoldsCommand, addSettingsCommands } from "./commands/settings.ts";
import { addSpeechCommands } from "./commands/speech.ts";
import { addStatusCommand } from "./commands/status.ts";
import { addClientCommands, addTokenCommands } from "./commands/token.ts";
import { addTransferCommands } from "./commands/transfer.ts";
import { addVaultCommands } from "./commands/vault.ts";
import { remark } from "./console.ts";
import { type Context, createContext } from "./context.ts";

/** The commands by task, as `--help` and docs/commands.md show them. */
const GROUPS: Record<string, ((program: Command, context: Context) => void)[]> = {
  "Talk to agents": [addChatCommand, addAskCommand, addOpenCommand, addApprovalCommands],
  "Follow messages and threads": [addMessageCommands, addHoldsCommand, addThreadCommands, addChangeCommands],
  "Set up agents": [addAgentCommands, addSecretCommands, addMcpCommands, addJobCommands],
  "Connect chat apps and tools": [addChannelCommands, addSpeechCommands, addSessionCommands],
  "Notes and memory": [addMemoryCommands, addNoteCommands, addVaultCommands, addTransferCommands],
  "People and access": [addPersonCommands, addPasswordCommand, addTokenCommands, addClientCommands],
  "Keep it running": [
    addServeCommand,
    addServiceCommands,
    addStatusCommand,
    addLogsCommand,
    addDoctorCommand,
    addSettingsCommands,
    addBackupCommands,
  ],
  "Run a cluster": [addWorkerCommand, addClusterCommands],
  Help: [addCompletionCommands, (program) => program.helpCommand("help [command]", "show the help of a command")],
};

/** All of `tandem`'s commands. Making it reads no environment and runs nothing. */
export function createProgram(): Command {
  const program = new Command("tandem")
    .description("Sandboxed Claude Code agents that never lose a message. Without a command, it serves.")
    .version(VERSION, undefined, "print the version")
    .helpOption(undefined, "show the help")
    .option("--demo", "use the demo: a scripted model, and data of its own")
    .option("--host <address>", "serve on this address too, such as a tailnet's")
    .option("--public-url <url>", "where a proxy or a tailnet serves the daemon")
    .option("--preview-url <url>", "a wildcard address for previews, such as https://*.example.net")
    .configureHelp({ showGlobalOptions: true })
    .exitOverride()
    .hook("preAction", (_, command) => {
      if (program.opts().demo && !["tandem", "serve", "token"].includes(command.name()))
        remark("(demo: the model is scripted)");
    });

  const context = createContext(program);
  for (const [task, adders] of Object.entries(GROUPS)) {
    program.commandsGroup(`${task}:`);
    for (const add of adders) add(program, context);
  }
  describeJsonOptions(program);
  pointErrorsAtHelp(program);
  // These come last, or each command would inherit them. The first lets `tandem` itself name an unknown command.
  return program.allowExcessArguments().configureHelp({ subcommandTerm: (command) => command.name() });
}

/** Words commander's complaints like Tandem's own, and names the help of the command that was meant. */
function pointErrorsAtHelp(command: Command, name = command.name()): void {
  command.configureOutput({
    outputError(text) {
      const complaint = text
        .replace(/^error: /, "")
        .replace(/\s*\n(?=.)/g, " ")
        .replace(/\.?\s*$/, "");
      remark(`tandem: ${complaint}. See \`${name} --help\`.`);
    },
  });
  for (const one of command.commands) pointErrorsAtHelp(one, `${name} ${one.name()}`);
}

function describeJsonOptions({ options, commands }: Command): void {
  for (const option of options) if (option.long === "--json") option.description ||= "print JSON";
  commands.forEach(describeJsonOptions);
}
