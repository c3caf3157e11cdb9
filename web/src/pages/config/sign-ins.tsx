import { useState } from "react";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { AGENT } from "../../api/query-client.ts";
import { Button } from "../../ui/button.tsx";
import { useChanges } from "../../ui/changes.ts";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Badge, Loaded } from "../../ui/status.tsx";

interface SignIn {
  id: string;
  browser: string;
  person?: string;
  current: boolean;
  created_at: string;
  expires_at: string;
}

// Each browser also claims to be those after it, and likewise each system.
const BROWSERS = {
  Edg: "Edge",
  Firefox: "Firefox",
  FxiOS: "Firefox",
  Chrome: "Chrome",
  CriOS: "Chrome",
  Safari: "Safari",
};
const SYSTEMS = ["iPhone", "iPad", "Android", "Windows", "Mac", "Linux"];

export function Password() {
  const [isEditing, setEditing] = useState(false);
  const isSet = useApi(AGENT).data?.passwordSet;
  return (
    <Card
      title="Password"
      actions={
        <>
          <Button onClick={() => setEditing(true)}>{isSet ? "Change the password" : "Set a password"}</Button>
          {isSet && (
            <ConfirmButton
              aria-label="Remove the password"
              title="Remove the password?"
              detail="Only a one-time link will sign in. Browsers that are signed in stay so."
              confirm="Remove"
              action={() => api("DELETE", "/api/password")}
            >
              Remove
            </ConfirmButton>
          )}
        </>
      }
    >
      <p className="soft">
        {isSet
          ? "A password is set, so other devices can sign in as the first owner without a link."
          : "With a password, other devices can sign in as the first owner without a one-time link."}
      </p>
      {isEditing && <PasswordDialog onClose={() => setEditing(false)} />}
    </Card>
  );
}

function PasswordDialog({ onClose }: { onClose(): void }) {
  const { values, bind } = useChanges({ password: "", again: "" });
  async function save() {
    if (values.password !== values.again) throw new Error("The two passwords differ. Type the same one twice.");
    await api("PUT", "/api/password", { body: { password: values.password } });
  }
  return (
    <FormDialog title="Set the password" submit="Save" action={save} onClose={onClose}>
      <Field label="New password" hint="At least 10 characters.">
        <input required type="password" autoComplete="new-password" {...bind("password")} />
      </Field>
      <Field label="The same again">
        <input required type="password" autoComplete="new-password" {...bind("again")} />
      </Field>
    </FormDialog>
  );
}

export function SignIns() {
  return (
    <Card title="Signed-in browsers">
      <Loaded query={useApi("/api/sign-ins")}>
        {({ signIns }) => (
          <Items>
            {signIns.map((signIn) => (
              <SignInItem key={signIn.id} {...signIn} />
            ))}
          </Items>
        )}
      </Loaded>
    </Card>
  );
}

function SignInItem({ id, browser, person, current, created_at, expires_at }: SignIn) {
  const name = browserName(browser);
  const whose = person ? `${name} of ${person}` : name;
  const signOut = (
    <ConfirmButton
      small
      aria-label={`Sign out ${whose}`}
      title={`Sign out ${whose}?`}
      detail="To come back it needs the password or a new link."
      confirm="Sign out"
      action={() => api("DELETE", "/api/sign-ins/{id}", { path: { id } })}
    >
      Sign out
    </ConfirmButton>
  );
  return (
    <Item
      title={
        <>
          {name} {person && <Badge>{person}</Badge>}
        </>
      }
      actions={current ? <Badge tone="good">This browser</Badge> : signOut}
    >
      <p className="soft small">
        From <Time at={created_at} /> until <Time at={expires_at} />
      </p>
    </Item>
  );
}

function browserName(userAgent: string): string {
  const [, browser] = Object.entries(BROWSERS).find(([mark]) => userAgent.includes(mark)) ?? [];
  const system = SYSTEMS.find((mark) => userAgent.includes(mark));
  return browser && system ? `${browser} on ${system}` : userAgent;
}
