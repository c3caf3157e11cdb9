import { generateKeyPairSync } from "node:crypto";
import { createSocket } from "node:dgram";
import { setServers } from "node:dns";
import { once } from "node:events";

const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 1024 });
const RECORD = `v=DKIM1; k=rsa; p=${publicKey.export({ type: "spki", format: "der" }).toString("base64")}`;
const [SERVER_FAILURE, NO_SUCH_NAME] = [2, 3];

/** Every domain has it, under the selector `mail`. */
export const DKIM_KEY = privateKey.export({ type: "pkcs8", format: "pem" });

/** The domains whose name servers are down. */
export const failingDomains = new Set();

/** A name server on loopback, which this process asks from now on. */
const server = createSocket("udp4").on("message", (query, { port, address }) => {
  const question = query.subarray(12, query.indexOf(0, 12) + 5);
  const name = question
    .toString("latin1", 1, question.length - 5)
    .replace(/\p{Cc}/gu, ".")
    .toLowerCase();
  const [selector, domain] = name.split("._domainkey.");
  const code = failingDomains.has(domain) ? SERVER_FAILURE : selector === "mail" ? 0 : NO_SUCH_NAME;
  const head = [query[0], query[1], 0x81, 0x80 + code, 0, 1, 0, code ? 0 : 1, 0, 0, 0, 0];
  // The name as a pointer, the type TXT, the class IN, and no time to live.
  const answer = [0xc0, 12, 0, 16, 0, 1, 0, 0, 0, 0, 0, RECORD.length + 1, RECORD.length, ...Buffer.from(RECORD)];
  server.send(Buffer.from([...head, ...question, ...(code ? [] : answer)]), port, address);
});
await once(server.bind(0, "127.0.0.1").unref(), "listening");
const servers = [`127.0.0.1:${server.address().port}`];
setServers(servers);

/** With these, a daemon asks it too. */
export const ASK_TEST_DNS = [
  "--import",
  `data:text/javascript,import{setServers}from"node:dns";setServers(${JSON.stringify(servers)})`,
];
