import { useState } from "react";
import type { ListedSecret } from "../../../../src/core/secret.ts";
import { Button } from "../../ui/button.tsx";
import { Item } from "../../ui/items.tsx";
import { Badge } from "../../ui/status.tsx";
import { useChannels, useVaults } from "../agents/queries.ts";
import { TokenDialog, VariableDialog } from "../agents/secrets.tsx";
import { ChannelDialog } from "../config/channel-dialog.tsx";
import { CredentialDialog } from "../config/credentials.tsx";
import { SpeechDialog } from "../config/speech.tsx";
import { VaultDialog } from "../config/vaults.tsx";

/** A secret whose key is missing, with the form that stores it again. */
export function UnreadableSecretItem({ secret }: { secret: ListedSecret }) {
  const [entering, setEntering] = useState(false);
  const { name, agent, label } = secret;
  const called = agent ? `${name} of ${agent}` : name;
  return (
    <Item
      title={
        <>
          <Badge tone="bad">Secret</Badge>
          {label} has to be entered again
        </>
      }
      actions={
        <Button small aria-label={`Enter again: ${called}`} onClick={() => setEntering(true)}>
          Enter again
        </Button>
      }
    >
      <p className="soft small">The key that encrypted it is missing. What needs it waits.</p>
      {entering && <DialogFor secret={secret} onClose={() => setEntering(false)} />}
    </Item>
  );
}

function DialogFor({ secret: { kind, name, agent }, onClose }: { secret: ListedSecret; onClose(): void }) {
  const channels = useChannels().data?.channels ?? [];
  const channel = channels.find((one) => one.name === name);
  const vault = useVaults().data?.vaults.find((one) => one.vault === name);
  switch (kind) {
    case "credential":
      return <CredentialDialog name={name} taken={[]} onClose={onClose} />;
    case "env":
      return <VariableDialog agent={agent} name={name} taken={[]} onClose={onClose} />;
    case "mcp":
      return agent && <TokenDialog agent={agent} name={name} taken={[]} onClose={onClose} />;
    case "channel":
      return channel && <ChannelDialog channel={channel} all={channels} onClose={onClose} />;
    case "speech":
      return <SpeechDialog onClose={onClose} />;
    case "vault":
      return vault && <VaultDialog vault={vault} onClose={onClose} />;
  }
}
