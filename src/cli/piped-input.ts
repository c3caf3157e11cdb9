import { spawnSync } from "node:child_process";
import { fstatSync } from "node:fs";
import { MAX_TEXT_BYTES } from "../core/message.ts";
import { decodeText } from "../core/text.ts";
import { readStdin, remark } from "./console.ts";

const FIONREAD = process.platform === "darwin" ? "0x4004667f" : "0x541b";

/** Node cannot look at a pipe without reading it. Perl can: a pipe that is ready and has no bytes has ended. */
const PEEK = `
  my ($stdin, $bytes) = ("\\x01", pack("i", 0));
  my $is_ready = select($stdin, undef, undef, 0);
  ioctl(STDIN, ${FIONREAD}, $bytes) or exit 1;
  print unpack("i", $bytes) > 0 ? "waiting" : $is_ready ? "ended" : "open";`;

export async function readPipedText(): Promise<string> {
  if (process.stdin.isTTY) remark("Type the message, and end it with Ctrl-D.");
  const bytes = await readStdin(MAX_TEXT_BYTES, "To attach it as a file, write --file - in place of -.");
  return decodeText(bytes, "The message");
}

/** Whether stdin has input, or may yet get some. It reads none and never waits, since the input may be a loop's. */
export function hasPipedInput(): boolean {
  const stdin = fstatSync(0);
  if (stdin.isCharacterDevice()) return false;
  const { stdout: state } = spawnSync("/usr/bin/perl", ["-e", PEEK], {
    stdio: ["inherit", "pipe", "ignore"],
    encoding: "utf8",
    env: {},
  });
  // A program that starts a command often leaves it an open socket, and never means to write.
  return state === "waiting" || (state !== "ended" && !stdin.isSocket());
}
