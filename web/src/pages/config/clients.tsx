import type { Client } from "../../../../src/http/oauth/shapes.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Loaded } from "../../ui/status.tsx";
import { LIVE } from "../agents/queries.ts";
import { scopeWords } from "./scopes.ts";

/** The programs that were let in through OAuth: all of them, or those of one channel. */
export function Clients({ channel }: { channel?: string }) {
  return (
    <Loaded query={useApi("/api/clients", LIVE)}>
      {({ clients }) => (
        <Items empty="None yet. A program such as Claude Code shows here once you have let it in.">
          {clients
            .filter((client) => channel === undefined || client.channel === channel)
            .map((client) => (
              <ClientItem key={client.id} {...client} />
            ))}
        </Items>
      )}
    </Loaded>
  );
}

function ClientItem({ id, name, channel, scopes, created_at, renewed_at }: Client) {
  return (
    <Item
      title={name}
      actions={
        <ConfirmButton
          small
          aria-label={`Revoke ${name}`}
          title={`Revoke ${name}?`}
          detail="It is locked out at once. To come back it needs your consent again."
          confirm="Revoke"
          action={() => api("DELETE", "/api/clients/{id}", { path: { id } })}
        >
          Revoke
        </ConfirmButton>
      }
    >
      <p className="soft small">
        {channel ? `The channel ${channel}` : "The vault"} · {scopeWords(scopes)}
      </p>
      <p className="soft small">
        <code>{id}</code> · Let in <Time at={created_at} /> · Last renewed <Time at={renewed_at} />
      </p>
    </Item>
  );
}
