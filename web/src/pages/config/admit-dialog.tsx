import { useState } from "react";
import { api } from "../../api/client.ts";
import { useSelf } from "../../api/viewer.ts";
import { Field } from "../../ui/field.tsx";
import { FormDialog, Select } from "../../ui/form.tsx";
import { Notice } from "../../ui/status.tsx";
import { useChannels } from "../agents/queries.ts";
import { isActive, usePeople } from "../people/queries.ts";
import { BotReach, throwWithFieldNames } from "../people/reach-preview.tsx";

/** No person's id has a space. */
const NEW_MEMBER = "a new member";

/** One way of letting someone in to a bot, which waits for the owner to confirm it. */
export interface Admission {
  title: string;
  submit: string;
  /** The account's or the group's id. A link has none yet. */
  account?: string;
  isGroup?: boolean;
  admit(person?: string): Promise<unknown>;
}

interface AdmitDialogProps extends Admission {
  channel: string;
  /** Whether an account that is let in without a person becomes the owner's. */
  isNextTheOwner: boolean;
  onClose(): void;
}

/** Asks whose account it is, and says what they will reach through the bot. */
export function AdmitDialog(props: AdmitDialogProps) {
  const { title, submit, account, isGroup, admit, channel, isNextTheOwner, onClose } = props;
  const self = useSelf();
  const { people = [], groups = [] } = usePeople().data ?? {};
  const bot = useChannels().data?.channels.find(({ name }) => name === channel);
  const holder = [...people, ...groups].find(({ accounts }) =>
    accounts.some(({ transport, id }) => transport === bot?.transport && id === account),
  );
  const [picked, pick] = useState<string>();
  const [name, setName] = useState("");
  const known = holder && isActive(holder) ? holder.id : undefined;
  const whose = picked ?? known ?? (isNextTheOwner ? self?.id : undefined) ?? NEW_MEMBER;
  // Left to itself, the daemon would give the account to the owner, or to whoever has it already.
  const needsName = isNextTheOwner || holder !== undefined;

  async function action() {
    if (isGroup) return admit();
    if (whose !== NEW_MEMBER) return admit(whose);
    if (!needsName && name.trim() === "") return admit();
    const body = { name, agents: bot?.agent ? [bot.agent] : [] };
    const { person } = await api("POST", "/api/people", { body }).catch(throwWithFieldNames);
    // If the next step fails, trying again must not add them twice.
    pick(person.id);
    return admit(person.id);
  }

  const options = Object.fromEntries([
    ...people.filter(isActive).map(({ id, name }) => [id, id === self?.id ? "Me" : name]),
    [NEW_MEMBER, "A new member"],
  ]);
  return (
    <FormDialog {...{ title, submit, action, onClose }}>
      {isGroup ? (
        <p>The group gets a memory and notes of its own, and owners can read its chat.</p>
      ) : (
        <Field label="Who is it?">
          <Select options={options} value={whose} onChange={({ target }) => pick(target.value)} />
        </Field>
      )}
      {!isGroup && whose === NEW_MEMBER && (
        <Field label="Their name" hint={!needsName && "Leave it empty to use the name of their account."}>
          <input
            required={needsName}
            maxLength={40}
            autoComplete="off"
            value={name}
            onChange={({ target }) => setName(target.value)}
          />
        </Field>
      )}
      {!isGroup && holder && holder.id !== whose && (
        <Notice tone="warn">
          This account belongs to {holder.name}. All its chats so far will go with it to whom you choose.
        </Notice>
      )}
      <BotReach channel={channel} person={isGroup ? holder : people.find(({ id }) => id === whose)} />
    </FormDialog>
  );
}
