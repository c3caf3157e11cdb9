import type { Terminal } from "@xterm/xterm";
import type { TerminalControl, TerminalInfo, TerminalNews } from "../../../../src/core/ports/terminal.ts";
import { ApiError, api, apiUrl } from "../../api/client.ts";

const MAX_UNDRAWN_BYTES = 128 * 1024;
/** Well under the daemon's limit for one message. */
const PASTE_PART_BYTES = 64 * 1024;
const RETRY_MS = [200, 1000, 2000, 5000];
const FULL_RESET = "\x1bc";

export interface Standing {
  link: "connecting" | "connected" | "lost" | "refused" | "gone";
  terminal?: TerminalInfo;
  /** Why the daemon turned down the last keys, or this viewer. */
  error?: string;
}

/** Joins an xterm to one of the daemon's terminals, and again whenever the connection breaks. Returns the way to stop. */
export function connect(xterm: Terminal, id: string, report: (change: Partial<Standing>) => void): () => void {
  let socket: WebSocket | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let isOver = false;
  let isLive = false;
  let isPaused = false;
  let undrawn = 0;
  let failures = 0;

  function send(data: string | Uint8Array<ArrayBuffer>): void {
    if (socket?.readyState === WebSocket.OPEN) socket.send(data);
  }
  const control = (message: TerminalControl) => send(JSON.stringify(message));
  const sendSize = () => control({ type: "resize", cols: Math.min(xterm.cols, 1000), rows: xterm.rows });

  function type(keys: Uint8Array<ArrayBuffer>): void {
    if (!isLive) return;
    for (let at = 0; at < keys.length; at += PASTE_PART_BYTES) send(keys.subarray(at, at + PASTE_PART_BYTES));
  }

  function owe(bytes: number): void {
    undrawn += bytes;
    const isBehind = undrawn > (isPaused ? 0 : MAX_UNDRAWN_BYTES);
    if (isBehind !== isPaused) control({ type: "flow", paused: isBehind });
    isPaused = isBehind;
  }

  function hear(news: TerminalNews): void {
    if (news.type === "live") {
      failures = 0;
      xterm.write("", () => {
        isLive = true;
        report({ link: "connected", error: undefined });
      });
    } else if (news.type === "state") {
      isOver = news.terminal.state === "ended";
      report({ terminal: news.terminal });
    } else {
      report({ error: news.error });
    }
  }

  function retry(error?: string): void {
    if (isOver) return;
    report({ link: "lost", error });
    timer = setTimeout(open, RETRY_MS[Math.min(failures++, RETRY_MS.length - 1)]);
  }

  // A browser does not say why an upgrade was refused, so the terminal is looked up first.
  async function open(): Promise<void> {
    try {
      const { terminal } = await api("GET", "/api/terminals/{id}", { path: { id } });
      if (isOver) return;
      report({ terminal });
      if (terminal.state === "ended") return;
      socket = new WebSocket(
        apiUrl("/terminal/{agent}", { path: { agent: terminal.agent }, query: { id } }).replace(/^http/, "ws"),
      );
    } catch (error) {
      if (!(error instanceof ApiError) || error.code === "unreachable") return retry();
      return report(error.code === "not_found" ? { link: "gone" } : { link: "refused", error: error.message });
    }
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      xterm.write(FULL_RESET);
      sendSize();
    };
    socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
      if (typeof data === "string") return hear(JSON.parse(data));
      owe(data.byteLength);
      xterm.write(new Uint8Array(data), () => owe(-data.byteLength));
    };
    socket.onclose = ({ code }) => {
      isLive = false;
      if (code === 1008) report({ link: "refused" });
      else retry(failures > 1 ? "Tandem answers, but not over a WebSocket. Check any proxy in between." : undefined);
    };
  }

  const listeners = [
    xterm.onData((keys) => type(new TextEncoder().encode(keys))),
    xterm.onBinary((keys) => type(Uint8Array.from(keys, (character) => character.charCodeAt(0)))),
    xterm.onResize(sendSize),
  ];
  // With several viewers, the size is that of the one in use.
  xterm.textarea?.addEventListener("focus", sendSize);
  void open();

  return () => {
    isOver = true;
    clearTimeout(timer);
    for (const listener of listeners) listener.dispose();
    if (socket) Object.assign(socket, { onopen: null, onmessage: null, onclose: null }).close();
  };
}
