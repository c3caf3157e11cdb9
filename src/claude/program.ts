import { accessSync, constants, fstatSync, openSync, read, statSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { messageOf, TandemError } from "../core/errors.ts";
import { CLOSED_GATEWAY, NO_REACH } from "../core/ports/sandbox.ts";
import type { ClaudeProcessDeps } from "./claude-process.ts";

const WAIT_MS = 30_000;

/** A CLI of the owner's choice. It is looked at for each start, so it can be mended while the daemon runs. */
export function chosenClaude(path: string): string {
  try {
    accessSync(path, constants.X_OK);
    if (statSync(path).isFile()) return path;
    throw new Error("it is a folder");
  } catch (error) {
    throw new TandemError(
      "sandbox_unavailable",
      `TANDEM_CLAUDE_PATH is ${path}, which cannot be run (${messageOf(error).split(",")[0]}). Name the \`claude\` binary, or unset it.`,
    );
  }
}

/** The pinned CLI. It comes straight from its platform package, so it is there even when install scripts are off. */
export function pinnedClaude(from = import.meta.dirname): string {
  const require = createRequire(`${from}/`);
  const platformPackage = `@anthropic-ai/claude-code-${process.platform}-${process.arch}`;
  for (const name of [platformPackage, `${platformPackage}-musl`]) {
    try {
      return join(dirname(require.resolve(`${name}/package.json`)), "claude");
    } catch {
      // npm installs only the one that suits this machine's C library.
    }
  }
  throw new TandemError(
    "sandbox_unavailable",
    `Claude Code (${platformPackage}) is not installed. Install Tandem again, without --omit=optional.`,
  );
}

/**
 * The pinned CLI that is installed now, for as long as this daemon runs, since another may speak another protocol. It is
 * held open, and written into a new folder only once an upgrade has replaced it.
 */
export function holdClaude(installRoot: string, makeFolder: () => Promise<string>): () => Promise<string> {
  let held: { path: string; fd: number } | undefined;
  let copied: Promise<string> | undefined;

  function hold() {
    const path = held?.path ?? pinnedClaude(installRoot);
    held ??= { path, fd: openSync(path, "r") };
    return held;
  }

  async function copy(fd: number): Promise<string> {
    const path = join(await makeFolder(), "claude");
    try {
      await writeFile(path, chunksOf(fd), { mode: 0o700 });
      return path;
    } catch (error) {
      copied = undefined;
      await rm(path, { force: true });
      throw error;
    }
  }

  // Without it Tandem still starts, and each turn says what is missing.
  Promise.try(hold).catch(() => {});

  return async () => {
    const { path, fd } = hold();
    if (!copied && statSync(path, { throwIfNoEntry: false })?.ino === fstatSync(fd).ino) return path;
    copied ??= copy(fd);
    return copied;
  };
}

/** Unlike a stream, this leaves the descriptor open when its reader fails. */
async function* chunksOf(fd: number): AsyncGenerator<Buffer> {
  const buffer = Buffer.alloc(2 ** 20);
  for (let position = 0; position < fstatSync(fd).size; ) {
    const { bytesRead } = await promisify(read)(fd, buffer, 0, buffer.length, position);
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

/** What the CLI says its version is, run inside the sandbox as a turn would run it. */
export async function claudeVersion({
  sandbox,
  folders,
  program,
}: Pick<ClaudeProcessDeps, "sandbox" | "folders" | "program">): Promise<string> {
  await using scratch = await folders.scratch();
  const child = await sandbox.start({
    confinement: NO_REACH,
    folders: scratch,
    program: await program(),
    gateway: CLOSED_GATEWAY,
    launch: async () => ({ args: ["--version"], env: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" } }),
  });
  using _deadline = setTimeout(child.kill, WAIT_MS);
  const [output, { code, stderr }] = await Promise.all([text(child.stdout), child.exited]);
  if (code !== 0) throw new Error(stderr.trim() || `it exited with ${code ?? "a signal"}`);
  return output.trim();
}
