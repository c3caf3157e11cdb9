import { addAbortListener } from "node:events";
import type { WebSocket } from "ws";
import { messageOf } from "../core/errors.ts";
import { parse, parseJson } from "../core/parse.ts";
import type { Lease } from "../core/ports/revocation.ts";
import { TerminalControl, type TerminalNews } from "../core/ports/terminal.ts";
import type { Joinable, Viewing } from "../terminals/terminal.ts";

const MAX_UNSENT_BYTES = 256 * 1024;
/** Also keeps a proxy from cutting a quiet connection. */
const PING_MS = 20_000;
/** A peer that does not answer a close would keep a stopping daemon alive. */
const CLOSE_WAIT_MS = 2000;
const CLOSE = { ended: 1000, refused: 1008 };
/** Text that begins like this is a control message. Any other is keys. */
const LOOKS_LIKE_CONTROL = /^\s*\{.*"type"\s*:/s;

/** Joins a WebSocket to a terminal, for as long as its lease lasts. */
export function serveViewer(socket: WebSocket, terminal: Joinable, lease: Lease | undefined): void {
  const joined = new DisposableStack();
  joined.use(lease);
  let isPaused = false;
  let isAlive = true;

  function close(code: number): void {
    socket.close(code);
    setTimeout(() => socket.terminate(), CLOSE_WAIT_MS).unref();
  }

  function tell(news: TerminalNews): void {
    const hasEnded = news.type === "state" && news.terminal.state === "ended";
    // Bad input from a peer that reads nothing must not pile up answers.
    if (news.type !== "error" || socket.bufferedAmount <= 2 * MAX_UNSENT_BYTES) socket.send(JSON.stringify(news));
    if (hasEnded) close(CLOSE.ended);
  }

  function cutOff(error: string): void {
    joined.dispose();
    tell({ type: "error", error });
    close(CLOSE.refused);
  }

  socket.on("error", () => joined.dispose()).on("close", () => joined.dispose());
  let viewing: Viewing;
  try {
    viewing = terminal.join({
      tell,
      cutOff,
      drop: () => socket.terminate(),
      show: (bytes) => void (bytes.length > 0 && socket.send(bytes)),
      isBehind: () => isPaused || socket.bufferedAmount > MAX_UNSENT_BYTES,
    });
  } catch (error) {
    cutOff(messageOf(error));
    return;
  }
  joined.defer(viewing.leave);

  function receive(data: Buffer, isBinary: boolean): void {
    if (isBinary || !LOOKS_LIKE_CONTROL.test(data.toString())) {
      viewing.type(data);
      return;
    }
    const control = parse(TerminalControl, parseJson(data.toString(), "The control message"), "The control message");
    if (control.type === "flow") isPaused = control.paused;
    else viewing.resize({ cols: control.cols, rows: control.rows });
  }

  function ping(): void {
    if (isAlive) socket.ping();
    else socket.terminate();
    isAlive = false;
  }

  socket.on("message", (data: Buffer, isBinary) => {
    try {
      if (!joined.disposed) receive(data, isBinary);
    } catch (error) {
      tell({ type: "error", error: messageOf(error) });
    }
  });
  socket.on("pong", () => {
    isAlive = true;
  });
  if (lease) {
    const { revoked, signal } = lease;
    // A viewer whose token merely could not be checked comes back by itself.
    const end = () => (revoked.aborted ? cutOff(messageOf(revoked.reason)) : socket.terminate());
    joined.use(addAbortListener(signal, end));
  }
  joined.use(setInterval(ping, PING_MS).unref());
}
