import { once } from "node:events";
import { connect, createServer } from "node:net";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";

/** The same server, a millisecond further away. The relay has a thread of its own, so that nothing else delays it. */
export async function farAway(server) {
  const url = new URL(server.url);
  const relay = new Worker(import.meta.filename, { workerData: Number(url.port) });
  [url.port] = await once(relay, "message");
  return { url: url.href, [Symbol.asyncDispose]: () => relay.terminate() };
}

if (!isMainThread) {
  const relay = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: "127.0.0.1", port: workerData, noDelay: true });
    near.on("data", (bytes) => setTimeout(() => far.write(bytes), 1));
    far.pipe(near);
    near.on("close", () => setTimeout(() => far.end(), 1)).on("error", () => {});
    far.on("error", () => near.destroy());
  });
  relay.listen(0, "127.0.0.1", () => parentPort.postMessage(relay.address().port));
}
