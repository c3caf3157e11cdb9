import { constants } from "node:os";
import { refusal } from "../access.ts";

/** The kernel's id of each architecture, and its numbers for the calls that are filtered. */
const ARCHITECTURES: Record<string, Architecture> = {
  x64: { id: 0xc000003e, socket: 41, socketpair: 53, clone: 56, unshare: 272, keyring: [248, 249, 250] },
  arm64: { id: 0xc00000b7, socket: 198, socketpair: 199, clone: 220, unshare: 97, keyring: [217, 218, 219] },
};

interface Architecture {
  id: number;
  socket: number;
  socketpair: number;
  clone: number;
  unshare: number;
  keyring: number[];
}

const IO_URING_SETUP = 425;
const CLONE3 = 435;
const X32_CALL = 0x40000000;
const CLONE_NEWUSER = 0x10000000;
const AF_UNIX = 1;
const AF_VSOCK = 40;
/** Set in SOCK_DGRAM and in SOCK_RAW, which is the same for a Unix socket; not in SOCK_STREAM or SOCK_SEQPACKET. */
const DATAGRAM = 2;

/** Offsets in `struct seccomp_data`. */
const FIELD = { call: 0, architecture: 4, firstArgument: 16, secondArgument: 24 };
/** Classic BPF's opcodes. */
const OP = { load: 0x20, equals: 0x15, hasBits: 0x45, return: 0x06 };
const ALLOW = 0x7fff0000;
const FAIL = 0x00050000;

type Test = [field: keyof typeof FIELD, comparison: "equals" | "differs" | "hasBits", value: number];
type Instruction = [opcode: number, skipIfTrue: number, skipIfFalse: number, operand: number];

/** The filter that every process inside runs under, compiled for bubblewrap's `--seccomp`. */
export function seccompFilter(arch: string, { refuseUnixSockets }: { refuseUnixSockets: boolean }): Buffer {
  const calls = ARCHITECTURES[arch];
  if (!calls) throw refusal(`The sandbox does not support ${arch} processors. Use an x64 or arm64 machine.`);
  const { ENOSYS, EPERM } = constants.errno;
  const is = (call: number): Test => ["call", "equals", call];

  return assemble([
    // 32-bit calls have other numbers, which would pass every rule below.
    ...rule(ENOSYS, ["architecture", "differs", calls.id]),
    ...rule(ENOSYS, ["call", "hasBits", X32_CALL]),
    // In a user namespace of its own an agent could drop a mount, and then replace the file that it protects.
    ...rule(EPERM, is(calls.unshare), ["firstArgument", "hasBits", CLONE_NEWUSER]),
    ...rule(EPERM, is(calls.clone), ["firstArgument", "hasBits", CLONE_NEWUSER]),
    // A filter cannot see what these two are asked to do. Programs fall back to older calls.
    ...rule(ENOSYS, is(CLONE3)),
    ...rule(ENOSYS, is(IO_URING_SETUP)),
    // No namespace divides the daemon's keyring, or the line to a hypervisor.
    ...calls.keyring.flatMap((call) => rule(ENOSYS, is(call))),
    ...rule(EPERM, is(calls.socket), ["firstArgument", "equals", AF_VSOCK]),
    ...(refuseUnixSockets
      ? [
          ...rule(EPERM, is(calls.socket), ["firstArgument", "equals", AF_UNIX]),
          // One of a datagram pair can still send to any path.
          ...rule(EPERM, is(calls.socketpair), ["secondArgument", "hasBits", DATAGRAM]),
        ]
      : []),
    [OP.return, 0, 0, ALLOW],
  ]);
}

/** Fails a call with `errno` if it meets every test, and otherwise goes on to the next rule. */
function rule(errno: number, ...tests: Test[]): Instruction[] {
  const checks = tests.flatMap(([field, comparison, value], index): Instruction[] => {
    const toNextRule = (tests.length - index) * 2 - 1;
    return [
      [OP.load, 0, 0, FIELD[field]],
      comparison === "differs" ? [OP.equals, toNextRule, 0, value] : [OP[comparison], 0, toNextRule, value],
    ];
  });
  return [...checks, [OP.return, 0, 0, FAIL | errno]];
}

function assemble(instructions: Instruction[]): Buffer {
  const program = Buffer.alloc(instructions.length * 8);
  for (const [index, [opcode, skipIfTrue, skipIfFalse, operand]] of instructions.entries()) {
    program.writeUInt16LE(opcode, index * 8);
    program.set([skipIfTrue, skipIfFalse], index * 8 + 2);
    program.writeUInt32LE(operand, index * 8 + 4);
  }
  return program;
}
