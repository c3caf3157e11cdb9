import type { SandboxProcess, SandboxTerminal, TerminalSize } from "../core/ports/sandbox.ts";
import { NO_PERL, unavailable } from "./diagnosis.ts";
import type { Launch } from "./entry.ts";
import type { Programs } from "./programs.ts";
import { SCRIPTS } from "./scripts.ts";

// The pty is made inside the sandbox, and the daemon holds only the usual two pipes. So the sandbox keeps its own
// session, and has no terminal of the host's to push keys into. Perl can make the calls, and Node is not in there.

const MAX_UNREAD_INPUT_BYTES = 1024 * 1024;
/** How long a program has to write down its state after a hang-up. */
const HANG_UP_GRACE_MS = 2000;

/** The same launch, with the program on a pty. */
export function onPty(launch: Launch, { cols, rows }: TerminalSize, programs: Programs): Launch {
  const perl = programs.perl();
  if (!perl) throw unavailable(NO_PERL);
  return {
    ...launch,
    program: perl,
    args: ["-e", SCRIPTS.pty, "--", `${rows}`, `${cols}`, launch.program, ...launch.args],
    env: { TERM: "xterm-256color", COLORTERM: "truecolor", ...launch.env },
  };
}

/** The daemon's end of a process that was launched with `onPty`. */
export function asTerminal({ stdin, stdout, exited, kill, ...rest }: SandboxProcess): SandboxTerminal {
  function send(kind: "k" | "r", body: Uint8Array): boolean {
    if (stdin.writableLength > MAX_UNREAD_INPUT_BYTES) return false;
    const header = Buffer.alloc(5, kind);
    header.writeUInt32BE(body.length, 1);
    if (stdin.writable) stdin.write(Buffer.concat([header, body]));
    return true;
  }

  return {
    ...rest,
    exited,
    output: stdout,
    write: (keys) => send("k", keys),
    resize: ({ cols, rows }) => void send("r", Uint8Array.of(rows >> 8, rows, cols >> 8, cols)),
    async hangUp() {
      stdin.end();
      using _deadline = setTimeout(kill, HANG_UP_GRACE_MS);
      await exited;
    },
  };
}
