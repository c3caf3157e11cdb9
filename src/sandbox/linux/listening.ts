import { readFile } from "node:fs/promises";
import ipaddr from "ipaddr.js";

const LISTEN = "0A";

export interface Bound {
  /** The loopback address at which it can be reached. */
  address: string;
  port: number;
  socketId: string;
}

/** The TCP sockets that listen on loopback in a process's network namespace. */
export async function listeningIn(pid: number): Promise<Bound[]> {
  const read = (name: string) => readFile(`/proc/${pid}/net/${name}`, "latin1").catch(() => "");
  return readSocketTable((await Promise.all([read("tcp"), read("tcp6")])).join("\n"));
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
