// Answers on every address of its network namespace: HTTP on two ports and, outside, UDP echo and DNS.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";

const NAMES = {
  "one.example.test": "203.0.113.10",
  "two.example.test": "203.0.113.11",
  "intranet.example.test": "192.168.77.2",
};

function answerQuery(query) {
  const labels = [];
  let at = 12;
  for (; query[at] > 0; at += query[at] + 1) labels.push(query.toString("latin1", at + 1, at + 1 + query[at]));
  appendFileSync("/run/lab/queries", `${labels.join(".")}\n`);
  const address = NAMES[labels.join(".")];
  const record =
    address && query.readUInt16BE(at + 1) === 1
      ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, ...address.split(".").map(Number)]
      : [];
  const header = [query[0], query[1], 0x81, address ? 0x80 : 0x83, 0, 1, 0, record.length ? 1 : 0, 0, 0, 0, 0];
  return Buffer.from([...header, ...query.subarray(12, at + 5), ...record]);
}

function serveUdp(address, port, answer) {
  const socket = createSocket("udp4");
  socket.on("message", (message, from) => socket.send(answer(message), from.port, from.address));
  return socket.bind(port, address);
}

const servers = [5432, 8080].map((port) =>
  createServer(({ socket }, response) => response.end(`reached ${socket.localAddress}:${port}`)).listen(
    port,
    "0.0.0.0",
  ),
);
if (process.argv[2] === "outside") {
  servers.push(
    serveUdp("10.77.0.2", 53, answerQuery),
    ...["203.0.113.10", "192.168.77.2"].map((address) => serveUdp(address, 7, (message) => message)),
  );
}
await Promise.all(servers.map((server) => once(server, "listening")));
console.log("ready");
