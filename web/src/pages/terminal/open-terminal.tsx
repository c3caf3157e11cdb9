import { useQueryClient } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import type { Terminal } from "@xterm/xterm";
import { ArrowLeft } from "lucide-react";
import { useEffect, useId, useRef, useState } from "react";
import { AGENT } from "../../api/query-client.ts";
import { useTitle } from "../../ui/page.tsx";
import { Badge, Notice, type Tone } from "../../ui/status.tsx";
import { useStored } from "../../ui/stored.ts";
import { connect, type Standing } from "./connection.ts";
import { createEmulator } from "./emulator.ts";
import { EndButton } from "./end-button.tsx";
import { Keys } from "./keys.tsx";
import { MODES } from "./modes.ts";

interface Summary {
  badge: string;
  tone: Tone;
  sentence?: string;
  isOver?: boolean;
}

function summarise({ link, terminal }: Standing): Summary {
  if (terminal?.state === "ended") return { badge: "Ended", tone: "plain", sentence: terminal.reason, isOver: true };
  switch (link) {
    case "gone":
      return {
        badge: "Ended",
        tone: "plain",
        sentence: "This terminal has ended, or Tandem has restarted.",
        isOver: true,
      };
    case "refused":
      return { badge: "Cut off", tone: "bad", isOver: true };
    case "lost":
      return { badge: "Reconnecting", tone: "warn", sentence: "The connection broke. Trying again…" };
    case "connecting":
      return { badge: "Connecting", tone: "plain" };
    case "connected":
      if (terminal?.state !== "waiting")
        return { badge: terminal?.state === "open" ? "Live" : "Starting", tone: "good" };
      return { badge: "Waiting", tone: "warn", sentence: "The thread is yours once the work ahead of you has ended." };
  }
}

export function OpenTerminal({ agent, id }: { agent: string; id: string }) {
  const client = useQueryClient();
  const hintId = useId();
  const host = useRef<HTMLDivElement>(null);
  const back = useRef<HTMLAnchorElement>(null);
  const [xterm, setXterm] = useState<Terminal>();
  const [standing, setStanding] = useState<Standing>({ link: "connecting" });
  const [screenReader, setScreenReader] = useStored("terminal-screen-reader");
  const isSpoken = screenReader === "on";

  const { link, terminal, error } = standing;
  const { badge, tone, sentence, isOver } = summarise(standing);
  const title = terminal ? MODES[terminal.mode].title(terminal.agent) : "Terminal";
  const canType = link === "connected" && terminal?.state === "open" && terminal.mode !== "watch";
  useTitle(title);

  useEffect(() => {
    if (!host.current) return;
    const { xterm, dispose } = createEmulator(host.current, { onLeave: () => back.current?.focus() });
    xterm.textarea?.setAttribute("aria-describedby", hintId);
    const disconnect = connect(xterm, id, (change) => setStanding((old) => ({ ...old, ...change })));
    xterm.onKey(() =>
      setStanding((old) => (old.error && old.link === "connected" ? { ...old, error: undefined } : old)),
    );
    setXterm(xterm);
    xterm.focus();
    return () => {
      disconnect();
      dispose();
      setXterm(undefined);
    };
  }, [id, hintId]);

  useEffect(() => {
    if (xterm) xterm.options = { disableStdin: !canType, screenReaderMode: isSpoken };
  }, [xterm, canType, isSpoken]);

  // The sign-in may have ended, which the shell answers by asking for another.
  useEffect(() => {
    if (link === "refused") client.invalidateQueries({ queryKey: [AGENT] });
  }, [link, client]);

  const chooser = { to: "/terminal/$agent", params: { agent }, activeOptions: { exact: true } } as const;
  return (
    <div className="terminal-page">
      <header>
        <Link ref={back} {...chooser} className="button quiet icon" aria-label="All terminals" title="All terminals">
          <ArrowLeft />
        </Link>
        <h1 className="one-line">{title}</h1>
        <span role="status">
          <Badge tone={tone}>{badge}</Badge>
        </span>
        {terminal && !isOver && <EndButton terminal={terminal} />}
      </header>
      {error && <Notice tone="bad">{error}</Notice>}
      {sentence && (
        <Notice tone={tone}>
          {sentence}{" "}
          {isOver && (
            <Link {...chooser} search={{ mode: terminal?.mode, thread: terminal?.threadId }}>
              Open another
            </Link>
          )}
        </Notice>
      )}
      <div className="terminal-screen">
        <div ref={host} />
      </div>
      {xterm && canType && <Keys xterm={xterm} />}
      <footer className="soft small">
        <p id={hintId}>
          <kbd>Ctrl</kbd>+<kbd>M</kbd> moves the keyboard out of the terminal.
        </p>
        <label className="row">
          <input
            type="checkbox"
            checked={isSpoken}
            onChange={(event) => setScreenReader(event.target.checked ? "on" : "")}
          />
          Screen reader mode
        </label>
      </footer>
    </div>
  );
}
