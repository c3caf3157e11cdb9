import { createInterface } from "node:readline";
import { hostAddresses } from "../../gateway/addresses.ts";
import { judgeDestination } from "../../gateway/egress.ts";
import type { Site } from "../backend.ts";
import type { Child } from "../child.ts";
import { SLIRP } from "./network-plan.ts";

const ownAddress = SLIRP.address.split(".").reduce((number, byte) => number * 256 + Number(byte), 0);

/** Classic BPF over an IPv4 packet, as [operation, skip if true, skip if false, value]. It spares the rest a copy. */
const FIRST_PACKETS_TO_OTHERS = [
  [0x20, 0, 0, 16], // the destination
  [0x15, 10, 0, ownAddress],
  [0x74, 0, 0, 24], // its first byte
  [0x15, 8, 0, 127],
  [0x30, 0, 0, 9], // the protocol
  [0x15, 5, 0, 17], // UDP
  [0x15, 0, 5, 6], // TCP
  [0xb1, 0, 0, 0], // the header's length
  [0x50, 0, 0, 13], // TCP's flags
  [0x54, 0, 0, 0x12], // SYN and ACK
  [0x15, 0, 1, 0x02], // SYN alone
  [0x06, 0, 0, 64], // keep the headers
  [0x06, 0, 0, 0], // drop
];

/**
 * Prints where each of those packets on the loopback device is going. A client that tries again and again is told
 * of once in five seconds, and the pause keeps a port scan from flooding the daemon.
 */
const WATCH = `
  my ($packet_family, $datagram, $ipv4, $loopback, $attach_filter) = (17, 2, 0x800, 1, 26);
  my $filter = pack "(SCCL)*", ${FIRST_PACKETS_TO_OTHERS.flat().join(",")};
  socket(my $tap, $packet_family, $datagram, 0) or die "socket: $!\\n";
  setsockopt($tap, 1, $attach_filter, pack "S x![P] P", length($filter) / 8, $filter) or die "filter: $!\\n";
  bind($tap, pack "S n i x12", $packet_family, $ipv4, $loopback) or die "bind: $!\\n";
  $| = 1;
  print "ready\\n";
  my ($watched, %told) = ("");
  vec($watched, $_, 1) = 1 for 0, fileno $tap;
  while (select(my $ready = $watched, undef, undef, undef)) {
    exit if vec $ready, 0, 1;
    sysread $tap, my $packet, 64 or next;
    my $target = join(".", unpack "x16 C4", $packet) . " " . vec $packet, (ord($packet) & 15) * 2 + 1, 16;
    %told = () if keys %told > 1000;
    next if time - $told{$target} < 5;
    $told{$target} = time;
    print "$target\\n";
    select undef, undef, undef, 0.05;
  }`;

export const watchCommand = (perl: string) => [perl, "-e", WATCH];

/** Reports what the watcher sees, unless `egress` allows it. Resolves once it is watching. */
export async function reportRefusals(watcher: Child, { confinement, gateway }: Site["request"]): Promise<void> {
  await watcher.said(1);
  const own = hostAddresses();
  createInterface(watcher.pipe(1)).on("line", (line) => {
    const [host = "", port] = line.split(" ");
    const verdict = judgeDestination(confinement, { host, port: Number(port) }, own);
    if (verdict !== "resolve" && "reason" in verdict) gateway.onRefused(verdict.target, verdict.reason);
  });
}
