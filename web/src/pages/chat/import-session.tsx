import { useNavigate } from "@tanstack/react-router";
import { Import } from "lucide-react";
import { useState } from "react";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { ActionButton } from "../../ui/form.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Loaded, Notice } from "../../ui/status.tsx";
import type { Place } from "./place.ts";

interface Props {
  place: Place;
  onImported?(): void;
}

/** Lets an owner go on here from a session that they began in their own Claude Code. */
export function ImportSession({ place, onImported }: Props) {
  const [isOpen, setOpen] = useState(false);
  function done() {
    setOpen(false);
    onImported?.();
  }
  return (
    <>
      <Button small variant="quiet" className="import-session" onClick={() => setOpen(true)}>
        <Import /> Import a session
      </Button>
      {isOpen && (
        <Dialog title="Go on from Claude Code" onClose={() => setOpen(false)}>
          <Sessions place={place} onImported={done} />
        </Dialog>
      )}
    </>
  );
}

function Sessions({ place: { channel, opensThreads, thread, hasThreads }, onImported }: Props) {
  const navigate = useNavigate();
  const query = useApi("/api/agents/{name}/importable-sessions", { path: { name: channel } });
  const replace = !opensThreads && (hasThreads || thread !== undefined);

  async function goOn(session: string) {
    const { thread } = await api("POST", "/api/threads/import", { body: { agent: channel, session, replace } });
    await navigate({ to: "/chat/$channel", params: { channel }, search: { thread: thread.id } });
    onImported?.();
  }

  return (
    <>
      <p className="soft">
        {channel} gets a copy of all that was said and read there. Your own session stays as it is.
      </p>
      {replace && (
        <Notice tone="warn">
          This agent has one thread. The copy takes the place of its session, and the messages stay.
        </Notice>
      )}
      <Loaded query={query}>
        {({ sessions }) => (
          <Items empty="Claude Code has no sessions on the machine that runs Tandem.">
            {sessions.map(({ id, title, folder, updatedAt }) => (
              <Item
                key={id}
                title={title}
                actions={
                  <ActionButton small aria-label={`Go on from ${title}`} action={() => goOn(id)}>
                    Go on
                  </ActionButton>
                }
              >
                <p className="soft small">
                  <Time at={updatedAt} /> · {folder}
                </p>
              </Item>
            ))}
          </Items>
        )}
      </Loaded>
    </>
  );
}
