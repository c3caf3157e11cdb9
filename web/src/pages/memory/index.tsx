import { Link, useNavigate, useParams, useSearch } from "@tanstack/react-router";
import { useState } from "react";
import type { MemoryFile } from "../../../../src/core/ports/memory.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { useMember } from "../../api/viewer.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Select } from "../../ui/form.tsx";
import { formatBytes, Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { Badge, Empty, Loaded, Notice } from "../../ui/status.tsx";
import { FILE, FileDialog } from "./file-dialog.tsx";

const MEMORY = "/api/channels/{channel}/memory";
const INDEX = "MEMORY.md";

/** The memory files that a channel's agent keeps for the reader, or for a group. */
export function MemoryPage() {
  const { channel } = useParams({ from: "/memory/$channel" });
  const { person } = useSearch({ strict: false });
  const path = { channel };
  const memory = useApi(MEMORY, { path, query: { person } });
  const [opened, setOpened] = useState<MemoryFile>();
  const { agent = channel, isShared, canChange = false } = memory.data ?? {};
  const about = isShared ? "for all who use it" : person ? "for this group" : "for you";
  return (
    <Page
      title="Memory"
      lead={`What ${agent} has written down ${about}, to know in later conversations.`}
      actions={
        <Link className="button" to="/chat/$channel" params={path}>
          Back to the chat
        </Link>
      }
    >
      {!useMember() && !isShared && <GroupChooser person={person} />}
      <Loaded query={memory}>
        {({ files, warnings }) => (
          <>
            {!canChange && <Notice>This memory is common to everyone, so only an owner can change it here.</Notice>}
            {warnings.map((warning) => (
              <Notice key={warning} tone="warn">
                {warning}
              </Notice>
            ))}
            {files.length + warnings.length === 0 ? (
              <Empty title="No memory files">Ask {agent} to remember something, and it may write one.</Empty>
            ) : (
              <Card
                title="Files"
                actions={
                  canChange && (
                    <ConfirmButton
                      small
                      variant="danger"
                      title="Erase all memory files?"
                      detail={`${agent} loses all the files that it keeps ${about}. This cannot be undone.`}
                      confirm="Erase for good"
                      action={() => api("DELETE", MEMORY, { path, query: { person } })}
                    >
                      Erase all
                    </ConfirmButton>
                  )
                }
              >
                <Items>
                  {files.map((file) => (
                    <FileItem
                      key={file.name}
                      file={file}
                      onOpen={() => setOpened(file)}
                      erase={
                        canChange ? () => api("DELETE", FILE, { path, query: { person, name: file.name } }) : undefined
                      }
                    />
                  ))}
                </Items>
              </Card>
            )}
          </>
        )}
      </Loaded>
      <Card title="What else it knows">
        <p>
          A change here holds from the next message. A conversation keeps what it has already read until you send{" "}
          <code>/new</code> there.
        </p>
        <p>
          {agent} can also search your earlier messages, until you delete their thread. It keeps its notes and its
          workspace too.
        </p>
      </Card>
      {opened && (
        <FileDialog
          address={{ path, query: { person, name: opened.name } }}
          canChange={canChange}
          onClose={() => setOpened(undefined)}
        />
      )}
    </Page>
  );
}

function GroupChooser({ person = "" }: { person?: string }) {
  const navigate = useNavigate();
  const groups = useApi("/api/people").data?.people.filter(({ role }) => role === "group") ?? [];
  if (groups.length === 0) return null;
  return (
    <Field label="Kept for">
      <Select
        none="You"
        options={Object.fromEntries(groups.map(({ id, name }) => [id, name]))}
        value={person}
        onChange={({ target }) => navigate({ to: ".", search: { person: target.value || undefined }, replace: true })}
      />
    </Field>
  );
}

function FileItem({ file, onOpen, erase }: { file: MemoryFile; onOpen(): void; erase?(): Promise<unknown> }) {
  const { name, bytes, updatedAt, problem } = file;
  return (
    <Item
      title={
        <>
          {name}
          {name === INDEX && <Badge tone="info">Read in every session</Badge>}
        </>
      }
      actions={
        <>
          {!problem && (
            <Button small aria-label={`Open ${name}`} onClick={onOpen}>
              Open
            </Button>
          )}
          {erase && (
            <ConfirmButton
              small
              aria-label={`Erase ${name}`}
              title="Erase this file?"
              detail={`${name} is erased${name === INDEX ? "" : `, with its line in ${INDEX}`}. This cannot be undone.`}
              confirm="Erase for good"
              action={erase}
            >
              Erase
            </ConfirmButton>
          )}
        </>
      }
    >
      <p className="soft small">
        {formatBytes(bytes)} · <Time at={updatedAt} />
        {problem && ` · ${problem}`}
      </p>
    </Item>
  );
}
