import type { Command } from "commander";
import type { Context } from "../context.ts";
import { EXIT } from "../exit-codes.ts";
import { placeOf, type ThreadOptions, withThreadOptions } from "./ask.ts";

export function addChatCommand(program: Command, context: Context): void {
  withThreadOptions(program.command("chat"))
    .description("have a conversation; from a pipe, each line is a message")
    .action(async (channel: string, options: ThreadOptions) => {
      const { chatAtTerminal, chatFromPipe } = await import("../chat/chat.ts");
      if (process.stdin.isTTY) return chatAtTerminal(context.client, channel, placeOf(options));
      process.exitCode = (await chatFromPipe(context.client, channel, placeOf(options))) ? EXIT.ok : EXIT.failure;
    });
}
