import { closeSync, openSync, readSync } from "node:fs";
import ipaddr from "ipaddr.js";

const LISTEN = "0A";
/** Listening sockets come first in a table, and an agent can make the rest as long as it likes. */
const READ_BYTES = 32 * 1024;

export interface Bound {
  /** The loopback address at which it can be reached. */
  address: string;
  port: number;
  socketId: string;
}

/** The TCP sockets that listen on loopback in a process's network namespace. */
export function listeningIn(pid: number): Bound[] {
  return ["tcp", "tcp6"].flatMap((name) => readSocketTable(firstLinesOf(`/proc/${pid}/net/${name}`)));
}

/** Nothing once the process has gone, or where there is no IPv6. */
function firstLinesOf(path: string): string {
  const buffer = Buffer.alloc(READ_BYTES);
  let length = 0;
  try {
    using opened = new DisposableStack();
    const fd = opened.adopt(openSync(path, "r"), closeSync);
    for (let read = 1; read > 0; length += read) read = readSync(fd, buffer, length, READ_BYTES - length, null);
  } catch {
    return "";
  }
  return buffer.toString("latin1", 0, buffer.lastIndexOf("\n") + 1);
}

/** Reads the kernel's table, in which an address is in words of four bytes, each with its lowest byte first. */
function readSocketTable(table: string): Bound[] {
  return table.split("\n").flatMap((line) => {
    const [, local = "", , state, , , , , , socketId = ""] = line.trim().split(/\s+/);
    if (state !== LISTEN) return [];
    const [hex = "", port = ""] = local.split(":");
    const bound = ipaddr.process(ipaddr.fromByteArray([...Buffer.from(hex, "hex").swap32()]).toString());
    const loopback = bound.kind() === "ipv4" ? "127.0.0.1" : "::1";
    const address = bound.range() === "unspecified" ? loopback : bound.range() === "loopback" && bound.toString();
    return address ? [{ address, port: Number.parseInt(port, 16), socketId }] : [];
  });
}
