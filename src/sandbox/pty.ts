import type { SandboxProcess, SandboxTerminal, TerminalSize } from "../core/ports/sandbox.ts";
import { NO_PERL, unavailable } from "./diagnosis.ts";
import type { Launch } from "./entry.ts";
import type { Programs } from "./programs.ts";

// The pty is made inside the sandbox, and the daemon holds only the usual two pipes. So the sandbox keeps its own
// session, and has no terminal of the host's to push keys into. Perl can make the calls, and Node is not in there.

const MAX_UNREAD_INPUT_BYTES = 1024 * 1024;
/** How long a program has to write down its state after a hang-up. */
const HANG_UP_GRACE_MS = 2000;

/** Sets `$name` to the other end of `$master`, and gives the numbers of TIOCSCTTY and TIOCSWINSZ. */
const OPEN_PTY = {
  linux: `
    my ($unlocked, $number, $set_controlling, $set_size) = (pack("i", 0), pack("i", 0), 0x540e, 0x5414);
    ioctl($master, 0x40045431, $unlocked) && ioctl($master, 0x80045430, $number) or die "pty: $!\\n";
    my $name = "/dev/pts/" . unpack "i", $number;`,
  darwin: `
    my ($path, $set_controlling, $set_size) = ("\\0" x 128, 0x20007461, 0x80087467);
    ioctl($master, 0x20007454, 0) && ioctl($master, 0x20007452, 0) && ioctl($master, 0x40807453, $path)
      or die "pty: $!\\n";
    my $name = unpack "Z*", $path;`,
};

/** Keys and output each have a process of their own, so Ctrl-C gets through while output is held back. */
const relay = (openPty: string) => `
  use POSIX;
  sysopen my $master, "/dev/ptmx", O_RDWR | O_NOCTTY or die "pty: $!\\n";
  ${openPty}
  sysopen my $slave, $name, O_RDWR | O_NOCTTY or die "$name: $!\\n";
  binmode $_ for $master, STDIN, STDOUT;
  sub resize { my $size = pack "S4", @_, 0, 0; ioctl $master, $set_size, $size }
  sub copy { my ($to, $bytes) = @_; substr $bytes, 0, syswrite($to, $bytes) // exit(1), "" while length $bytes }
  resize splice @ARGV, 0, 2;

  my $program = fork // die "fork: $!\\n";
  unless ($program) {
    setsid;
    ioctl $slave, $set_controlling, 0 or die "$name: $!\\n";
    dup2 fileno $slave, $_ for 0 .. 2;
    exec { $ARGV[0] } @ARGV or die "$ARGV[0]: $!\\n";
  }
  close $slave;

  unless (fork // die "fork: $!\\n") {
    close STDOUT;
    while (read STDIN, my $header, 5) {
      my ($kind, $length) = unpack "a N", $header;
      read STDIN, my $body, $length;
      $kind eq "k" ? copy($master, $body) : resize(unpack "n2", $body);
    }
    kill HUP => $program;
    exit;
  }

  # A background job can keep the pty open, so after the program's end only what it left there is read.
  my ($status, $reads_left) = (undef, 64);
  vec(my $watched, fileno $master, 1) = 1;
  while ($reads_left) {
    $status = $? if !defined $status && waitpid($program, WNOHANG) > 0;
    $reads_left-- if defined $status;
    select(my $ready = $watched, undef, undef, defined $status ? 0.002 : 0.25) > 0 or next;
    sysread $master, my $bytes, 65536 or last;
    copy(*STDOUT, $bytes);
  }
  $status //= (waitpid($program, 0), $?)[1];
  exit($status & 127 ? 128 + ($status & 127) : $status >> 8);`;

/** The same launch, with the program on a pty. */
export function onPty(launch: Launch, { cols, rows }: TerminalSize, programs: Programs): Launch {
  const perl = programs.perl();
  if (!perl) throw unavailable(NO_PERL);
  const script = relay(OPEN_PTY[process.platform === "darwin" ? "darwin" : "linux"]);
  return {
    ...launch,
    program: perl,
    args: ["-e", script, "--", `${rows}`, `${cols}`, launch.program, ...launch.args],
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
